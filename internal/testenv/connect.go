package testenv

import (
	"context"
	_ "embed" // for the list of jars
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
)

//go:embed debezium.jars
var debeziumJars string

// JSONConverter is the class of Kafka Connect's own converter.
const JSONConverter = "org.apache.kafka.connect.json.JsonConverter"

// Properties are the settings of Kafka Connect, or of a connector.
type Properties map[string]string

// With returns a copy with the others' settings on top.
func (p Properties) With(others Properties) Properties {
	all := maps.Clone(p)
	maps.Copy(all, others)
	return all
}

func (p Properties) write(path string) error {
	var text strings.Builder
	for _, key := range slices.Sorted(maps.Keys(p)) {
		fmt.Fprintf(&text, "%s=%s\n", key, strings.ReplaceAll(p[key], `\`, `\\`))
	}
	return os.WriteFile(path, []byte(text.String()), 0o644)
}

// Connect describes a standalone Kafka Connect that has Debezium's connectors and Kafka's file connectors.
type Connect struct {
	Broker string
	// Dir holds the settings and the stored offsets. A later run in the same folder goes on from those.
	Dir      string
	Worker   Properties // on top of what it takes to run
	JVMFlags []string
}

// DebeziumClasspath returns the Java class path of Kafka Connect and Debezium.
func DebeziumClasspath(ctx context.Context) (string, error) {
	return MavenClasspath(ctx, "debezium", debeziumJars)
}

// Debezium returns the least settings of a connector that reads the server as root. serverID must be its alone.
func (c *Connect) Debezium(prefix string, source *MySQL, serverID int) Properties {
	return Properties{
		"name": prefix, "topic.prefix": prefix, "connector.class": "io.debezium.connector.mysql.MySqlConnector",
		"database.hostname": "127.0.0.1", "database.port": strconv.Itoa(source.Port),
		"database.user": "root", "database.password": "", "database.server.id": strconv.Itoa(serverID),
		"schema.history.internal":               "io.debezium.storage.file.history.FileSchemaHistory",
		"schema.history.internal.file.filename": filepath.Join(c.Dir, prefix+".history"),
	}
}

// DebeziumPostgres returns the least settings of a connector that reads a database as postgres. It makes a slot and a
// publication of the given name.
func (c *Connect) DebeziumPostgres(prefix string, source *Postgres, database, slot string) Properties {
	return Properties{
		"name": prefix, "topic.prefix": prefix, "connector.class": "io.debezium.connector.postgresql.PostgresConnector",
		"database.hostname": loopback, "database.port": strconv.Itoa(source.Port), "database.user": "postgres", "database.dbname": database,
		"plugin.name": "pgoutput", "slot.name": slot, "publication.name": slot, "publication.autocreate.mode": "filtered",
	}
}

// Command returns the command that runs the connectors, and the address at which its REST interface will listen.
func (c *Connect) Command(ctx context.Context, connectors ...Properties) (cmd *exec.Cmd, addr string, err error) {
	java, err := Java(ctx)
	if err != nil {
		return nil, "", err
	}
	classpath, err := DebeziumClasspath(ctx)
	if err != nil {
		return nil, "", err
	}
	port, err := FreePort()
	if err != nil {
		return nil, "", err
	}
	if err := os.MkdirAll(c.Dir, 0o755); err != nil {
		return nil, "", err
	}
	addr = loopbackAddr(port)
	worker := Properties{
		"bootstrap.servers": c.Broker, "listeners": "http://" + addr, "plugin.discovery": "service_load",
		"offset.storage.file.filename": filepath.Join(c.Dir, "offsets"),
		"key.converter":                JSONConverter, "value.converter": JSONConverter,
	}.With(c.Worker)

	cmd = exec.Command(java, c.JVMFlags...)
	cmd.Args = append(cmd.Args, "-XX:-UsePerfData", "-Djava.io.tmpdir="+c.Dir, "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn",
		"org.apache.kafka.connect.cli.ConnectStandalone")
	cmd.Env = append(os.Environ(), "CLASSPATH="+classpath)
	for i, properties := range append([]Properties{worker}, connectors...) {
		path := filepath.Join(c.Dir, fmt.Sprintf("%d.properties", i))
		if err := properties.write(path); err != nil {
			return nil, "", err
		}
		cmd.Args = append(cmd.Args, path)
	}
	return cmd, addr, nil
}
