package e2e

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/tailrace-cdc/tailrace/internal/testenv"
)

const (
	alertRules       = "../../deploy/prometheus/alerts.yml"
	alertTests       = "../../deploy/prometheus/alerts_test.yml"
	grafanaDashboard = "../../deploy/grafana/tailrace.json"
	monitoringManual = "../../docs/monitoring.md"
)

var (
	metricName = regexp.MustCompile(`\b(?:tailrace|process|go)_[a-z_]+`)
	selector   = regexp.MustCompile(`(tailrace_[a-z_]+)\{([^}]*)\}`)
	labelName  = regexp.MustCompile(`([a-z]+)=`)
)

func promtool(t *testing.T, input string, args ...string) {
	t.Helper()
	cmd, err := testenv.Promtool(t.Context(), args...)
	must(t, err)
	cmd.Stdin = strings.NewReader(input)
	if output, err := cmd.CombinedOutput(); err != nil {
		t.Errorf("promtool %s: %v\n%s", args, err, output)
	}
}

func readText(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	must(t, err)
	return string(text)
}

func TestAlertRulesPassTheirTests(t *testing.T) {
	t.Parallel()
	promtool(t, "", "check", "rules", alertRules)
	promtool(t, "", "test", "rules", alertTests)
	for _, alert := range regexp.MustCompile(`alert: (\w+)`).FindAllStringSubmatch(readText(t, alertRules), -1) {
		requireMentions(t, readText(t, alertTests), "alertname: "+alert[1]+"\n")
		requireMentions(t, readText(t, monitoringManual), "`"+alert[1]+"`")
	}
}

func TestGrafanaQueriesAreValid(t *testing.T) {
	t.Parallel()
	var dashboard struct {
		Panels []struct{ Targets []struct{ Expr string } }
	}
	must(t, json.Unmarshal([]byte(readText(t, grafanaDashboard)), &dashboard))
	var rules strings.Builder
	for i, panel := range dashboard.Panels {
		for j, target := range panel.Targets {
			fmt.Fprintf(&rules, "{record: panel%d_%d, expr: %q},", i, j, strings.ReplaceAll(target.Expr, "$__rate_interval", "1m"))
		}
	}
	requireMentions(t, rules.String(), "tailrace_changefeed_lag_seconds")
	path := filepath.Join(t.TempDir(), "panels.yml")
	must(t, os.WriteFile(path, []byte("groups: [{name: panels, rules: ["+rules.String()+"]}]"), 0o600))
	promtool(t, "", "check", "rules", path)
}

func TestMetricsAreWellNamedFewAndThoseInUse(t *testing.T) {
	t.Parallel()
	l := newLab(t)
	l.onSource("CREATE TABLE t (id INT PRIMARY KEY)")
	p := l.tailrace(keys{"disk-quota": "1GiB"}, l.mysqlFeed())
	p.start()
	p.wait()
	const retention = `tailrace_source_log_retention_seconds{source="main"}`
	until(t, "the retention is known", func() bool { return p.metrics()[retention] > 0 })
	samples := p.metrics()
	if got, want := fmt.Sprintf("%.0f", samples[retention]), l.source.value(t, "SELECT @@binlog_expire_logs_seconds"); got != want {
		t.Errorf("the retention is %s, want %s", got, want)
	}

	exposed := p.api().get("/metrics").body
	promtool(t, exposed, "check", "metrics")
	postgres := newPostgresLab(t)
	other := postgres.tailrace(nil, postgres.mysqlFeed())
	other.start()
	other.wait()
	until(t, "the held WAL is known", func() bool { return other.metrics()[`tailrace_source_held_log_bytes{source="main"}`] > 0 })
	exposed += other.api().get("/metrics").body
	node := newFleet(t, sharedEtcd(t), l.tailrace, "a").nodes[0]
	node.configure(nil, l.only(l.mysqlFeed(), "none"))
	node.start()
	node.wait()
	ofNode := node.client.get("/metrics").body
	promtool(t, ofNode, "check", "metrics")
	exposed += ofNode
	for _, file := range []string{alertRules, alertTests, grafanaDashboard, monitoringManual} {
		text := readText(t, file)
		for _, name := range metricName.FindAllString(text, -1) {
			if !strings.Contains(exposed, "# TYPE "+name+" ") {
				t.Errorf("%s uses %s, which does not exist", file, name)
			}
		}
		for _, use := range selector.FindAllStringSubmatch(text, -1) {
			for _, label := range labelName.FindAllStringSubmatch(use[2], -1) {
				ofScrape := label[1] == "job" || label[1] == "instance"
				if !ofScrape && !regexp.MustCompile(use[1]+`\{[^}]*\b`+label[0]).MatchString(exposed) {
					t.Errorf("%s uses the label %s, which %s lacks", file, label[1], use[1])
				}
			}
		}
	}
	for _, name := range regexp.MustCompile(`# TYPE (tailrace_\w+)`).FindAllStringSubmatch(exposed, -1) {
		requireMentions(t, readText(t, monitoringManual), "`"+name[1]+"`")
	}

	l.onSource("CREATE TABLE u LIKE t; CREATE TABLE v LIKE t; INSERT INTO u VALUES (1)")
	p.wait()
	if after := p.metrics(); len(after) != len(samples) {
		t.Errorf("more tables turn %d series into %d", len(samples), len(after))
	}
}

// The alert for the binlog's retention rests on this.
func TestLagGrowsOnAfterABacklogIsDiscarded(t *testing.T) {
	t.Parallel()
	l := newLab(t)
	l.onSource("CREATE TABLE held (id INT PRIMARY KEY, body VARBINARY(1000))")
	f := l.mysqlFeed()
	p := l.tailrace(merged(smallQuota, keys{"disk-quota": "4MiB"}), f)
	p.start()
	p.wait()
	p.command("pause", f.name, l.db+".held").require(0)
	for batch := range 60 {
		l.fill("held", 250, fmt.Sprintf("n + %d, RANDOM_BYTES(1000)", batch*250))
	}
	until(t, "the backlog is discarded", func() bool { return strings.Contains(p.log(), "discard") })
	until(t, "the log is read to its end", func() bool { return p.metrics()[`tailrace_source_rows_read_total{source="main"}`] >= 60*250 })
	lag := p.reports(f)["held"].Lag
	p.awaitReport(f, "held", "lags ever more", func(r tableReport) bool { return r.Lag > lag+1 })
}
