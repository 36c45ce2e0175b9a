package main

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/signal"
	"runtime/debug"
	"runtime/pprof"
	"syscall"

	"github.com/spf13/cobra"
	"go.uber.org/zap"
	"golang.org/x/sync/errgroup"

	"github.com/tailrace-cdc/tailrace/internal/api"
	"github.com/tailrace-cdc/tailrace/internal/base/programpages"
	"github.com/tailrace-cdc/tailrace/internal/cluster"
	"github.com/tailrace-cdc/tailrace/internal/config"
	"github.com/tailrace-cdc/tailrace/internal/engine"
)

var errInterrupted = errors.New("stopped before catching up")

type runFlags struct {
	exitWhenCaughtUp bool
	log              logFlags
	cpuProfile       string
}

func runCommand() *cobra.Command {
	var flags runFlags
	command := &cobra.Command{
		Use:     "run",
		Short:   "Run the changefeeds until stopped",
		Args:    noArguments,
		PreRunE: func(*cobra.Command, []string) error { return flags.log.validate() },
		RunE: withConfig(func(command *cobra.Command, cfg *config.Config) error {
			return profiled(flags.cpuProfile, func() error { return run(command.Context(), configPath(command), cfg, flags) })
		}),
	}
	command.Flags().BoolVar(&flags.exitWhenCaughtUp, "exit-when-caught-up", false,
		"end once every copy is done and all that was committed before the start is delivered")
	command.Flags().StringVar(&flags.cpuProfile, "cpu-profile", "", "write a CPU profile of the run to this `FILE`")
	_ = command.Flags().MarkHidden("cpu-profile") // it exists, and is for the benchmark; users have api.pprof
	flags.log.register(command)
	return command
}

func run(ctx context.Context, path string, cfg *config.Config, flags runFlags) (err error) {
	log := flags.log.logger()
	defer boundMemory(ctx, cfg)()
	// Without this a closed pipe on stdout would end the process uncleanly.
	signal.Ignore(syscall.SIGPIPE)
	// It is never stopped, since a SIGHUP during the shutdown would then end the process.
	hangUps := make(chan os.Signal, 1)
	signal.Notify(hangUps, syscall.SIGHUP)

	e, node, err := open(cfg, log)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, e.Close()) }()
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", cfg.Listen)
	if err != nil {
		return fmt.Errorf("%w; set `listen` to a free address", err)
	}
	if err := checkBeforeRun(ctx, cfg, log); err != nil {
		return errors.Join(err, listener.Close())
	}
	log.Info("running", zap.String("version", version()), zap.String("listen", cfg.Listen), zap.String("data-dir", cfg.DataDir))

	ctx, stop := context.WithCancel(ctx)
	defer stop()
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error {
		if node != nil {
			return node.Run(ctx)
		}
		return e.Run(ctx)
	})
	reloader := engine.NewReloader(e, path)
	served := api.Options{Engine: e, Reloader: reloader, Monitor: engine.NewMonitor(e), Node: node, Version: version(), Log: log}
	group.Go(func() error { return serve(ctx, listener, cfg, served) })
	group.Go(func() error {
		for {
			select {
			case <-hangUps:
				_, _ = reloader.Reload(ctx) // it logs the outcome
			case <-ctx.Done():
				return nil
			}
		}
	})
	caughtUp := false
	if flags.exitWhenCaughtUp {
		group.Go(func() error {
			defer stop()
			err := awaitCaughtUp(ctx, cfg, served, flags.log)
			if caughtUp = err == nil; ctx.Err() != nil {
				return nil
			}
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return err
	}
	switch {
	case caughtUp:
		log.Info("caught up")
	case flags.exitWhenCaughtUp:
		return errInterrupted
	default:
		log.Info("stopped")
	}
	return nil
}

// boundMemory holds what the quota does not count, the heap's slack and the program's own pages, to the memory bound.
func boundMemory(ctx context.Context, cfg *config.Config) (stop func()) {
	if os.Getenv("GOMEMLIMIT") == "" {
		debug.SetMemoryLimit(engine.RuntimeLimit(cfg.MemoryQuota))
	}
	return programpages.Bound(ctx)
}

// open returns no node for a process that runs alone.
func open(cfg *config.Config, log *zap.Logger) (*engine.Engine, *cluster.Node, error) {
	if cfg.Cluster == nil {
		e, err := engine.Open(cfg, engine.Real(), log)
		return e, nil, err
	}
	node, err := cluster.Open(cluster.Options{Config: cfg, Environment: engine.Real(), Release: version(), Address: api.Address, Log: log})
	if err != nil {
		return nil, nil, err
	}
	return node.Engine(), node, nil
}

func profiled(path string, work func() error) error {
	if path == "" {
		return work()
	}
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	if err = pprof.StartCPUProfile(file); err == nil {
		err = work()
		pprof.StopCPUProfile()
	}
	return errors.Join(err, file.Close())
}
