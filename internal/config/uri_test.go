package config

import (
	"bytes"
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/goccy/go-yaml"
	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"
)

func TestSinkURIs(t *testing.T) {
	const awkward = " p@:/#%41?a=b'\"\n${X}: [\\ "
	t.Setenv("PASSWORD", awkward)
	t.Setenv("LOGIN", "u:p%41")
	t.Setenv("WHOLE", "mysql://u:p%40@h:1\n")
	t.Setenv("FOLDER", "/100%")
	for _, c := range []struct{ written, want, password string }{
		{"mysql://u:${PASSWORD}@h", "mysql://u:xxxxx@h:3306", awkward},
		{"mysql://${LOGIN}@h", "mysql://u:xxxxx@h:3306", "p%41"},
		{"${WHOLE}", "mysql://u:xxxxx@h:1", "p@"},
		{"MySQL://me@corp:a@b/c#d$e%25@[::1]/", "mysql://me%40corp:xxxxx@[::1]:3306", "a@b/c#d$e%"},
		{"mysql://u:@h", "mysql://u@h:3306", ""},
		{"kafka://a, [::1]:1", "kafka://a:9092,[::1]:1", ""},
		{"kafka://u:${PASSWORD}@a,b:1", "kafka://u:xxxxx@a:9092,b:1", awkward},
		{"file:///a%20b/c", "file:///a%20b/c", ""},
		{"file://${FOLDER}/c", "file:///100%25/c", ""},
		{"stdout: # comment", "stdout:", ""},
		{`"stdout:"`, "stdout:", ""},
	} {
		uri := mustLoad(t, edited("kafka://a,b:9093", c.written)).Changefeeds["events"].Sink.URI
		equal(t, uri.String(), c.want)
		equal(t, uri.Password.Reveal(), c.password)
	}
}

func TestErrorsHoldNoPassword(t *testing.T) {
	t.Setenv("PASSWORD", "hunter2")
	const line = "uri: mysql://cdc:hunter2@db"
	for _, text := range []string{
		edited(line, line+":port"),
		edited(line, line+": x"),
		edited(line, line+"\n   bad: ["),
		edited(line, line+"\n    "+line),
		edited(line, line+"\n    password: hunter2"),
		edited(line, "uri: mysql://cdc:hunter2"),
		edited(line, "uri: hunter2@db"),
		edited(line, "uri: mysql://cdc:hunter2%@db"),
		edited(line, "uri: mysql://cdc:hunter2 #@db"),
		edited(line, `uri: "mysql://cdc:hunter2\q@db"`),
		edited(line, `uri: "mysql://cdc:hunter2@db`),
		edited(line, "uri:mysql://cdc:hunter2@db"),
		edited(line, "{uri: mysql://cdc:a,hunter2,b@db}"),
		edited(line, "mysql://cdc:hunter2@db: x"),
		edited("  shop:", "  mysql://cdc:hunter2@db:"),
		edited("source: shop", "source: mysql://cdc:hunter2@db"),
		edited("source: shop", "source: ${PASSWORD}"),
		sample + "workers: ${PASSWORD}",
	} {
		if _, err := load(t, text); err == nil || strings.Contains(err.Error(), "hunter") {
			t.Errorf("got %v for\n%s", err, text)
		}
	}
}

func TestOutputHoldsNoPassword(t *testing.T) {
	config := mustLoad(t, sample)
	source := *config.Sources["shop"]
	var out bytes.Buffer
	logger := zap.New(zapcore.NewCore(zapcore.NewJSONEncoder(zap.NewProductionEncoderConfig()), zapcore.AddSync(&out), zap.InfoLevel))
	for _, v := range []any{config, source, source.URI, source.URI.Password, &source.URI.Password, struct{ hidden Source }{source}} {
		for _, verb := range []string{"%v", "%+v", "%#v", "%s", "%q", "%d"} {
			fmt.Fprintf(&out, verb, v)
		}
		logger.Info("settings", zap.Any("any", v), zap.Reflect("reflect", v))
		for _, marshal := range []func(any) ([]byte, error){json.Marshal, yaml.Marshal} {
			text, err := marshal(v)
			if err != nil {
				t.Fatal(err)
			}
			out.Write(text)
		}
	}
	if text := out.String(); strings.Contains(text, "hunter2") || !strings.Contains(text, mask) {
		t.Errorf("want masks and no password:\n%s", text)
	}
}
