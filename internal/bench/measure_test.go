package main

import (
	"slices"
	"testing"
	"time"
)

func TestPercentile(t *testing.T) {
	var values []float64
	for v := 200.0; v > 0; v-- {
		values = append(values, v)
	}
	for percent, want := range map[float64]float64{0: 1, 50: 100, 99: 198, 99.9: 200, 100: 200} {
		if got := percentile(values, percent); got != want {
			t.Errorf("p%g is %g, want %g", percent, got, want)
		}
	}
}

func TestLagUnderTooLittleLoadMissesItsGoal(t *testing.T) {
	var sent, seen []time.Time
	for i := range 100 {
		at := time.Unix(0, 0).Add(time.Duration(i) * 2 * time.Millisecond)
		sent, seen = append(sent, at), append(seen, at.Add(250*time.Millisecond))
	}
	goals := lag{perSecond: 1000, percentile: 99, limitMillis: 300}.judge(sent, seen)
	if lag, load := goals[0], goals[1]; lag.value != 250 || !lag.met() || load.figure() != "load 500 txn/s" || load.met() {
		t.Errorf("got %+v", goals)
	}
}

func TestWarmUpIsLeftOut(t *testing.T) {
	at := func(seconds, records int) progress {
		elapsed := time.Duration(seconds) * time.Second
		return progress{time.Unix(0, 0).Add(elapsed), records, 2 * elapsed, elapsed / 1000}
	}
	want := tally{inserts: 600, deletes: 200} // and 200 tombstones
	got, err := afterWarmUp([]progress{at(0, 0), at(9, 0), at(12, 200), at(13, 500), at(15, 1000)}, want)
	if err != nil || got != (usage{rows: 640, elapsed: 3 * time.Second, cpu: 6 * time.Second, serverCPU: 3 * time.Millisecond}) {
		t.Errorf("got %+v, %v", got, err)
	}
	if _, err := afterWarmUp([]progress{at(0, 1000)}, want); err == nil {
		t.Error("a run whose start was not seen must fail")
	}
}

func TestParseCPUTime(t *testing.T) {
	got, err := parseCPUTime("7 (a) b (c) S 1 7 7 0 -1 4194304 81 0 0 0 150 25 9 9 20 0 1\n")
	if err != nil || got != 1750*time.Millisecond {
		t.Errorf("got %s, %v", got, err)
	}
	if _, err := parseCPUTime("7 (a) S 1"); err == nil {
		t.Error("a short line must fail")
	}
}

func TestChosenJobsShareAWorkload(t *testing.T) {
	jobs, err := selectJobs(allJobs(1), "sysbench|distant|^lag")
	if err != nil {
		t.Fatal(err)
	}
	var got [][]string
	for _, group := range groupByWorkload(jobs) {
		var names []string
		for _, j := range group {
			names = append(names, j.name)
		}
		got = append(got, names)
	}
	want := [][]string{{"apply-sysbench-4", "apply-distant"}, {"apply-sysbench-1"}, {"lag-at-rest"}, {"lag-under-load"}}
	if !slices.EqualFunc(got, want, slices.Equal) {
		t.Errorf("got %v", got)
	}
	for _, pattern := range []string{"no such job", "("} {
		if _, err := selectJobs(allJobs(1), pattern); err == nil {
			t.Errorf("%q was accepted", pattern)
		}
	}
}

func TestPgbenchRowsAreComparedOneByOne(t *testing.T) {
	source := []string{"1,10", "2,20", "3,2026-01-01 00:00:10", "4,2026-01-01 00:00:10.5"}
	if err := comparePgbenchRows(source, []string{"4,2026-01-01 00:00:10.500000", "3,2026-01-01 00:00:10.000000", "2,20", "1,10"}); err != nil {
		t.Error(err)
	}
	for _, target := range [][]string{source[1:], {"1,20", "2,10", source[2], source[3]}, {"1,100", "2,20", source[2], source[3]}} {
		if comparePgbenchRows(source, target) == nil {
			t.Errorf("%q passed for %q", target, source)
		}
	}
}
