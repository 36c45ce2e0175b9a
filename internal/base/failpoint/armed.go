//go:build failpoints

package failpoint

import (
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/pingcap/failpoint"
)

// Hit marks a step at which a test may inject a fault.
func Hit(name string) error {
	action, err := failpoint.Eval(name)
	if err != nil || action == nil {
		return nil // it is not armed, or its turn has not come
	}
	released := make(chan os.Signal, 1)
	signal.Notify(released, syscall.SIGUSR1)
	defer signal.Stop(released)
	fmt.Fprintf(os.Stderr, "failpoint %s fired: %v\n", name, action)
	switch action {
	case "kill":
		_ = syscall.Kill(os.Getpid(), syscall.SIGKILL) // a process may always signal itself
		select {}
	case "hang":
		<-released
		return nil
	}
	return fmt.Errorf("a fault was injected at %s", name)
}
