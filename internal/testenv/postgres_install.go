package testenv

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
)

const (
	// OldestPostgres and NewestPostgres are the major versions that are tested.
	OldestPostgres, NewestPostgres = "15", "18"

	// nobody runs PostgreSQL in root's stead. It cannot enter root's home, and so needs a cache outside it.
	nobody      = 65534
	sharedCache = "/var/cache/tailrace"
)

var (
	wantedPostgresVersion  = regexp.MustCompile(`^\d+$`)
	printedPostgresVersion = regexp.MustCompile(`\(PostgreSQL\) (\d+)`)
)

// postgresInstall is the folder of one version's programs.
type postgresInstall string

func findPostgres(ctx context.Context, version string) (postgresInstall, error) {
	if !wantedPostgresVersion.MatchString(version) {
		return "", fmt.Errorf("PostgreSQL version %q is not like 15", version)
	}
	candidates := []postgresInstall{postgresInstall("/usr/lib/postgresql/" + version + "/bin")}
	if server, err := exec.LookPath("postgres"); err == nil {
		candidates = append(candidates, postgresInstall(filepath.Dir(server)))
	}
	for _, install := range candidates {
		if install.has(ctx, version) {
			return install, nil
		}
	}
	cache, err := postgresCache()
	if err != nil {
		return "", err
	}
	bin, err := condaBinIn(ctx, cache, "postgresql-"+version, "postgresql="+version)
	if err != nil {
		return "", fmt.Errorf("put the programs of PostgreSQL %s on PATH; they could not be installed from conda-forge: %w", version, err)
	}
	return postgresInstall(bin), nil
}

func postgresCache() (string, error) {
	if os.Geteuid() != 0 {
		return cacheDir()
	}
	return sharedCache, os.MkdirAll(sharedCache, 0o755)
}

// has reports whether all programs are there, and the server's user can run that version.
func (in postgresInstall) has(ctx context.Context, version string) bool {
	for _, program := range []string{"initdb", "psql", "pgbench"} {
		if !exists(in.path(program)) {
			return false
		}
	}
	var output strings.Builder
	cmd := in.unprivileged("/", "postgres", "--version")
	if cmd.Stdout = &output; run(ctx, cmd) != nil {
		return false
	}
	match := printedPostgresVersion.FindStringSubmatch(output.String())
	return match != nil && match[1] == version
}

func (in postgresInstall) path(program string) string { return filepath.Join(string(in), program) }

// command returns a program that none of the user's own PostgreSQL settings reach.
func (in postgresInstall) command(program string, args ...string) *exec.Cmd {
	cmd := exec.Command(in.path(program), args...)
	for _, variable := range os.Environ() {
		if !strings.HasPrefix(variable, "PG") {
			cmd.Env = append(cmd.Env, variable)
		}
	}
	cmd.Env = append(cmd.Env, "LC_ALL=C")
	return cmd
}

func (in postgresInstall) unprivileged(dir, program string, args ...string) *exec.Cmd {
	cmd := in.command(program, args...)
	if cmd.Dir = dir; os.Geteuid() == 0 {
		cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: nobody, Gid: nobody}}
	}
	return cmd
}

// initialise makes the folder "data" in dir.
func (in postgresInstall) initialise(ctx context.Context, dir string) error {
	if os.Geteuid() == 0 {
		if err := os.Chown(dir, nobody, nobody); err != nil {
			return err
		}
	}
	cmd := in.unprivileged(dir, "initdb", "--pgdata=data", "--username=postgres", "--auth=trust", "--encoding=UTF8", "--locale=C", "--no-sync")
	if err := run(ctx, cmd); err != nil {
		return fmt.Errorf("initialise a data folder in %s, which every user must be able to reach: %w", dir, err)
	}
	return nil
}
