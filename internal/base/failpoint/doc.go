// Package failpoint lets tests stop the real program at an exact step.
//
// Without the build tag failpoints, [Hit] is empty and leaves nothing in the binary. With it, the variable
// GO_FAILPOINTS arms steps by name, in the terms of github.com/pingcap/failpoint:
//
//	GO_FAILPOINTS='sink/after-commit=3*off->1*return("kill");sink/write=1%return("fail")'
//
//	kill  ends the process as kill -9 does
//	fail  makes Hit return an error
//	hang  makes Hit wait until the process gets SIGUSR1
//
// Each time one fires, it says so on stderr.
package failpoint
