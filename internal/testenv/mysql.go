package testenv

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"sync"

	"github.com/go-sql-driver/mysql"
)

// MySQLOptions chooses a server.
type MySQLOptions struct {
	// Version is "8.4" by default; "8.0", "9" and [MariaDB] work too.
	Version string
	// Flags go to mysqld after the defaults, and so override them.
	Flags []string
	// TLS makes the server offer TLS, and accept client certificates, under a new authority: see MySQL.Certificates.
	TLS bool
}

// SourceOptions describes a source whose binlog carries the least metadata,
// which is MySQL's default.
func SourceOptions() MySQLOptions {
	return MySQLOptions{Flags: []string{"--binlog-row-metadata=MINIMAL"}}
}

// TargetOptions describes a target without a binlog. Its time zone and
// character set differ from a source's, which exposes a writer that relies on them.
func TargetOptions() MySQLOptions {
	return MySQLOptions{Flags: []string{
		"--skip-log-bin",
		"--default-time-zone=+05:30",
		"--character-set-server=latin1",
		"--collation-server=latin1_swedish_ci",
	}}
}

// MySQL is a throw-away server with GTIDs on, whose root has no password.
type MySQL struct {
	Port int
	// DB connects as root, in utf8mb4, and takes several statements at once. It
	// remains usable across Stop and Start.
	DB *sql.DB
	// Certificates is set if the options asked for TLS.
	Certificates Certificates

	install mysqlInstall
	flags   []string
	scratch *scratch

	mu      sync.Mutex
	process *Process // nil while stopped
}

// StartMySQL starts an empty server. ctx limits only the start; Close ends the server.
func StartMySQL(ctx context.Context, o MySQLOptions) (*MySQL, error) {
	install, err := findMySQL(ctx, cmp.Or(o.Version, "8.4"))
	if err != nil {
		return nil, err
	}
	template, err := install.template(ctx, o.Flags)
	if err != nil {
		return nil, err
	}
	m := &MySQL{install: install, flags: o.Flags}
	if m.Port, err = FreePort(); err != nil {
		return nil, err
	}
	if m.DB, err = openAsRoot(m.Port); err != nil {
		return nil, err
	}
	if m.scratch, err = newScratch(); err != nil {
		return nil, errors.Join(err, m.DB.Close())
	}
	if err := os.CopyFS(m.scratch.path("data"), os.DirFS(template)); err != nil {
		return nil, errors.Join(fmt.Errorf("copy the data folder: %w", err), m.Close())
	}
	if o.TLS {
		if m.Certificates, err = NewCertificates(m.scratch.dir); err != nil {
			return nil, errors.Join(err, m.Close())
		}
	}
	if err := m.Start(ctx); err != nil {
		return nil, errors.Join(err, m.Close())
	}
	return m, nil
}

func openAsRoot(port int) (*sql.DB, error) {
	config := mysql.NewConfig()
	config.User, config.Net, config.Addr = "root", "tcp", loopbackAddr(port)
	config.MultiStatements = true
	config.Logger = &mysql.NopLogger{}
	if err := config.Apply(mysql.Charset("utf8mb4", "")); err != nil {
		return nil, err
	}
	connector, err := mysql.NewConnector(config)
	if err != nil {
		return nil, err
	}
	return sql.OpenDB(connector), nil
}

// URI returns the server's address as Tailrace's configuration takes it.
func (m *MySQL) URI() string { return "mysql://root@" + loopbackAddr(m.Port) }

// PID returns the ID of mysqld, or 0 while it is stopped.
func (m *MySQL) PID() int {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.process == nil {
		return 0
	}
	return m.process.PID()
}

// Start starts the server again, with the same port and data. To imitate a
// crash, kill PID, then call Stop and Start.
func (m *MySQL) Start(ctx context.Context) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.process != nil {
		return errors.New("MySQL is already started")
	}
	port := strconv.Itoa(m.Port)
	defaults := []string{
		"--bind-address=" + loopback,
		"--port=" + port,
		"--server-id=" + port,
		"--socket=mysqld.sock", // relative to the data folder, as a socket's path must be short
		"--pid-file=" + m.scratch.path("mysqld.pid"),
		"--tmpdir=" + m.scratch.dir,
		"--secure-file-priv=",
		"--performance-schema=OFF",
		"--character-set-server=utf8mb4", // builds differ in their default
		"--max-connections=500",
		"--sync-binlog=0",
		"--innodb-flush-log-at-trx-commit=2",
	}
	if m.install.isMariaDB() {
		// Without name resolution, a local client is not taken for localhost and matches accounts at any host.
		defaults = append(defaults, "--log-bin=binlog", "--binlog-format=ROW", "--log-slave-updates", "--skip-name-resolve", "--max-allowed-packet=64M")
	} else {
		defaults = append(defaults, "--mysqlx=OFF", "--gtid-mode=ON", "--enforce-gtid-consistency=ON")
	}
	if c := m.Certificates; c.CA != "" {
		defaults = append(defaults, "--ssl-ca="+c.CA, "--ssl-cert="+c.ServerCert, "--ssl-key="+c.ServerKey)
	}
	cmd := m.install.server(m.scratch.path("data"), append(defaults, m.flags...)...)
	var err error
	m.process, err = startServer(ctx, cmd, m.scratch.path("mysqld.log"), m.probe)
	return err
}

// probe makes sure that the server that answers is ours, not one that won a race for the port.
func (m *MySQL) probe(ctx context.Context) error {
	var dataDir string
	if err := m.DB.QueryRowContext(ctx, "SELECT @@datadir").Scan(&dataDir); err != nil {
		return err
	}
	if !strings.Contains(dataDir, filepath.Base(m.scratch.dir)) {
		return fmt.Errorf("another server has port %d", m.Port)
	}
	return nil
}

// Stop shuts the server down cleanly and keeps its data.
func (m *MySQL) Stop() error {
	m.mu.Lock()
	defer m.mu.Unlock()
	err := stopServer(m.process)
	m.process = nil
	return err
}

// Close ends the server and deletes its data. If the server has crashed by itself, the error has its report.
func (m *MySQL) Close() error {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.process != nil {
		m.process.Kill()
		m.process = nil
	}
	var crash error
	log, _ := os.ReadFile(m.scratch.path("mysqld.log")) // there is none if it never started
	if report := crashReport.Find(log); report != nil {
		crash = fmt.Errorf("the server on port %d crashed:\n%s", m.Port, report)
	}
	return errors.Join(crash, m.DB.Close(), m.scratch.remove())
}

var crashReport = regexp.MustCompile(`.*(Assertion failure|got signal).*(\n.*){0,60}`)

// Command returns a client program, such as mysql or mysqldump, set to connect as root.
func (m *MySQL) Command(program string, args ...string) *exec.Cmd {
	connection := []string{"--no-defaults", "--user=root", "--host=" + loopback, "--port=" + strconv.Itoa(m.Port)}
	cmd := m.install.command(m.install.client(program), append(connection, args...)...)
	// Neither of these sources of the user's own passwords heeds --no-defaults.
	cmd.Env = append(cmd.Env, "MYSQL_PWD=", "MYSQL_TEST_LOGIN_FILE="+m.scratch.path("no-login-file"))
	return cmd
}

// Script runs text through the mysql client, on one new connection, so comments
// are kept and DELIMITER works. It stops at the first error. db may be empty.
func (m *MySQL) Script(ctx context.Context, db, text string) error {
	args := []string{"--batch", "--comments", "--default-character-set=utf8mb4", "--max-allowed-packet=1G"}
	if db != "" {
		args = append(args, "--database="+db)
	}
	cmd := m.Command("mysql", args...)
	cmd.Stdin, cmd.Stdout = strings.NewReader(text), io.Discard
	return run(ctx, cmd)
}
