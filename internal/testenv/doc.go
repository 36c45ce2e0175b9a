// Package testenv starts real servers for tests, the demo and benchmarks.
//
// Servers listen on loopback, on free ports, and keep their data in temporary
// folders. Neither Docker nor root is needed. A program on PATH is used if it
// has the wanted version; otherwise it is installed once into the folder
// "tailrace" of the user's cache: MySQL, PostgreSQL and etcd from conda-forge, MariaDB
// and Percona Toolkit from the packages of a Debian or Ubuntu system. PostgreSQL
// refuses to run as root, so root installs it into /var/cache/tailrace and runs
// it as nobody. On Linux, servers die with the process that started them.
//
// These environment variables are read:
//
//	CI                     if "true", Kafka must be Apache Kafka, not the embedded fake
//	JAVA_HOME              the Java to prefer to the one on PATH
//	TAILRACE_CONDA_MIRROR  URL of a mirror of the conda-forge channel
//	TAILRACE_MAVEN_MIRROR  URL of a mirror of Maven Central; default: the one in ~/.m2/settings.xml
package testenv

import (
	"fmt"
	"os"
)

// notify explains a long wait or a fallback to whoever watches the run.
func notify(format string, args ...any) {
	fmt.Fprintf(os.Stderr, "testenv: "+format+"\n", args...)
}
