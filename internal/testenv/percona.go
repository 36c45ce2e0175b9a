package testenv

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

// PerconaTool returns a command for a program of Percona Toolkit, such as pt-online-schema-change. It reads no
// configuration file, and does not look for newer versions.
func PerconaTool(ctx context.Context, program string, args ...string) (*exec.Cmd, error) {
	args = append([]string{"--config", os.DevNull, "--no-version-check"}, args...)
	if _, err := exec.LookPath(program); err == nil {
		return exec.CommandContext(ctx, program, args...), nil
	}
	root, err := debianRoot(ctx, "percona-toolkit", "percona-toolkit")
	if err != nil {
		return nil, fmt.Errorf("install Percona Toolkit; its packages could not be unpacked: %w", err)
	}
	var modules []string
	for _, pattern := range []string{"usr/lib/*/perl5/*", "usr/lib/*/perl/*", "usr/share/perl5", "usr/share/perl/*"} {
		found, _ := filepath.Glob(filepath.Join(root, pattern))
		modules = append(modules, found...)
	}
	cmd := exec.CommandContext(ctx, "perl", append([]string{filepath.Join(root, "usr/bin", program)}, args...)...)
	cmd.Env = append(os.Environ(), debianLibraries(root), "PERL5LIB="+strings.Join(modules, ":"))
	// The client library would look for its logins under /usr.
	if plugins, _ := filepath.Glob(filepath.Join(root, "usr/lib/*/libmariadb3/plugin")); len(plugins) > 0 {
		cmd.Env = append(cmd.Env, "MARIADB_PLUGIN_DIR="+plugins[0])
	}
	return cmd, nil
}
