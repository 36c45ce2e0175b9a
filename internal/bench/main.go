// Bench runs Tailrace and its peers on the same data, checks their results
// against the source, and prints a Markdown table of speed, CPU and memory against the
// project's goals. It needs Linux.
//
// Jobs that share a workload run together, in these steps:
//
//  1. The workload's rows are loaded into the source.
//  2. Each job lets its contenders note the source's position.
//  3. The workload's backlog is written, and counted in the binlog.
//  4. Contenders run one at a time, each once the servers have gone quiet, and
//     each result is compared with the source.
//
// The exit status is 1 if a job fails or a result differs. A missed goal shows
// only in the table.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"math"
	"os"
	"os/signal"
	"regexp"
	"syscall"
	"time"
)

type options struct {
	scale      scale
	binary     string
	profileDir string
}

func main() {
	log.SetFlags(0)
	var o options
	pattern := flag.String("jobs", "", "run only the jobs whose names match this regular `expression`")
	flag.Float64Var((*float64)(&o.scale), "scale", 1, "multiply the size of every workload by this `factor`")
	flag.StringVar(&o.binary, "binary", "", "measure this `program` (default: build ./cmd/tailrace)")
	flag.StringVar(&o.profileDir, "profile", "", "write a CPU profile of each of Tailrace's measured runs into this `folder`")
	flag.Parse()

	jobs, err := selectJobs(allJobs(o.scale), *pattern)
	switch {
	case flag.NArg() > 0:
		err = fmt.Errorf("unexpected argument %q; choose jobs with -jobs", flag.Arg(0))
	case !(o.scale > 0) || math.IsInf(float64(o.scale), 0):
		err = errors.New("-scale must be a number above 0")
	}
	if err != nil {
		log.Print("bench: ", err)
		os.Exit(2)
	}

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err = run(ctx, jobs, o)
	stop()
	if err != nil {
		log.Fatal("bench: ", err)
	}
}

func selectJobs(all []job, pattern string) ([]job, error) {
	wanted, err := regexp.Compile(pattern)
	if err != nil {
		return nil, fmt.Errorf("-jobs: %w", err)
	}
	var jobs []job
	var names []string
	for _, j := range all {
		names = append(names, j.name)
		if wanted.MatchString(j.name) {
			jobs = append(jobs, j)
		}
	}
	if len(jobs) == 0 {
		return nil, fmt.Errorf("-jobs matches none of %v", names)
	}
	return jobs, nil
}

func run(ctx context.Context, jobs []job, o options) (err error) {
	start := time.Now()
	l, err := openLab(ctx, o)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, l.close()) }()

	r := newReport(os.Stdout)
	for _, group := range groupByWorkload(jobs) {
		runGroup(ctx, l, group, r)
		if err := ctx.Err(); err != nil {
			return err
		}
	}
	r.finish(time.Since(start), l.facts)
	return r.err()
}

// groupByWorkload gathers neighbours that can share one backlog.
func groupByWorkload(jobs []job) [][]job {
	var groups [][]job
	for i, j := range jobs {
		if i == 0 || j.workload == nil || j.workload != jobs[i-1].workload {
			groups = append(groups, nil)
		}
		groups[len(groups)-1] = append(groups[len(groups)-1], j)
	}
	return groups
}

// runGroup reports every job of the group, also when it or another fails.
func runGroup(ctx context.Context, l *lab, jobs []job, r *report) {
	start := time.Now()
	measures, errs := make([]measure, len(jobs)), make([]error, len(jobs))
	s, stageErr := l.newStage(ctx, jobs[0].workload)
	if stageErr == nil {
		for i, j := range jobs {
			measures[i], errs[i] = j.prepare(ctx, s, j.name)
		}
		stageErr = s.writeBacklog(ctx)
	}
	for i, j := range jobs {
		var res result
		err := errors.Join(stageErr, errs[i])
		if err == nil {
			res, err = measures[i](ctx)
		}
		if ctx.Err() != nil {
			return
		}
		if err != nil {
			log.Printf("%s: %v", j.name, err)
			r.addFailure(j.name)
		} else {
			r.add(j.name, res, time.Since(start))
		}
		start = time.Now()
	}
}
