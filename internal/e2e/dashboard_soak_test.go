//go:build soak

package e2e

import (
	"context"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"
)

var screenshots = flag.String("screenshots", "", "keep the dashboard's pictures in this `FOLDER`")

func (b *browser) screenshot(name string) {
	b.t.Helper()
	var picture struct{ Data []byte }
	b.call("Page.captureScreenshot", keys{}, &picture)
	if *screenshots != "" {
		must(b.t, os.WriteFile(filepath.Join(*screenshots, name+".png"), picture.Data, 0o644))
	}
}

// With -screenshots, this makes docs/dashboard.png.
func TestDashboardShowsAShopUnderWrites(t *testing.T) {
	l := newLabOn(t, sharedSource(t), sharedTarget(t), "shop")
	l.onSource("CREATE TABLE orders (id INT AUTO_INCREMENT PRIMARY KEY, amount INT, note VARCHAR(200))")
	for table, rows := range map[string]int{"customers": 12_400, "refunds": 830, "order_archive": 400_000} {
		l.onSource("CREATE TABLE " + table + " LIKE orders;" + fillSQL(table, rows, "n, n % 500, MD5(n)") + "ANALYZE TABLE " + table)
	}
	reporting, events := l.mysqlFeed(), l.only(l.feedTo("file:events.jsonl"), "orders")
	reporting.name, events.name = "reporting", "events"
	p := l.tailrace(l.copyingAt(3000), reporting, events)
	p.start()
	began := time.Now()
	repeat(t, 100*time.Millisecond, func() error {
		rows := 40 + int(time.Since(began).Seconds())%17*8
		return l.source.Script(context.Background(), l.db, fillSQL("orders", rows, "NULL, n, MD5(n)"))
	})
	b := newBrowser(t)
	b.preferScheme("light")
	b.resize(1280, 960)
	p.awaitState(reporting, "refunds", "replicating")
	b.open("http://" + p.listen)
	drawn := func(samples int) { b.await(fmt.Sprint("document.querySelector('.line')?.points.length >= ", samples)) }
	drawn(15)
	l.onTarget("ALTER TABLE refunds ADD CONSTRAINT amount_is_positive CHECK (amount >= 0)")
	l.onSource("INSERT INTO refunds VALUES (NULL, -20, 'a mistake')")
	drawn(25)
	b.awaitText("#tables", "amount_is_positive", "% of")
	b.screenshot("dashboard")
	b.preferScheme("dark")
	b.screenshot("dark")
	b.resize(390, 1900)
	b.await("document.documentElement.scrollWidth <= innerWidth")
	b.screenshot("narrow")
}

func TestTenThousandTablesAreCheapToWatch(t *testing.T) {
	const tables, quotaMiB = 10_000, 64
	l := newLabWithOwnServers(t)
	application := l.connect(l.source)
	for i := range tables {
		must(t, execute(application, fmt.Sprintf("CREATE TABLE t%04d (id INT PRIMARY KEY) ENGINE = MEMORY", i)))
	}
	p := l.tailrace(keys{"memory-quota": quotaMiB << 20}, l.feedTo("file:changes.jsonl").with("start", "now"))
	p.start()
	p.waitLong()

	// Go collects garbage at least every two minutes, so a shorter time has either too much of that or none.
	const cpu, idle = "process_cpu_seconds_total", 2 * time.Minute
	before := p.metrics()[cpu]
	time.Sleep(idle)
	percent := 100 * (p.metrics()[cpu] - before) / idle.Seconds()
	if t.Logf("idle, it takes %.2f%% of a core", percent); percent >= 1 {
		t.Error("that is too much")
	}

	b := newBrowser(t)
	b.open("http://" + p.listen)
	b.awaitText("#count", "1–50 of 10,000 tables")
	b.screenshot("many")
	b.tabTo("#next")
	b.press("Enter")
	b.awaitText("#tables tbody:first-of-type", "t0050")
	b.press("/")
	began := time.Now()
	b.write("t9999")
	b.awaitText("#tables tbody:first-of-type", "t9999")
	if t.Logf("a search takes %s", time.Since(began)); time.Since(began) > 5*time.Second {
		t.Error("that is too long")
	}
	for _, path := range []string{"/metrics", "/api/v1/summary", "/api/v1/tables", "/api/v1/status"} {
		began, size := time.Now(), len(p.api().get(path).body)
		t.Logf("%s: %d bytes in %s", path, size, time.Since(began))
	}

	var readers []func()
	for range 16 {
		readers = append(readers, repeat(t, 0, func() error {
			if answer := p.api().get("/api/v1/status"); answer.status != 200 {
				return fmt.Errorf("status %d", answer.status)
			}
			return nil
		}))
	}
	time.Sleep(5 * time.Second)
	for _, stop := range readers {
		stop()
	}
	t.Logf("%.0f MiB are resident", p.metrics()["process_resident_memory_bytes"]/(1<<20))
	p.requireBoundedMemory(quotaMiB)
}
