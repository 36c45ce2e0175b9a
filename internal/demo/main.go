// Command demo replicates a small shop, under live writes, into MySQL and Kafka,
// and checks the result. It starts its own servers and leaves nothing running.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"syscall"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/tailrace-cdc/tailrace/internal/testenv"
)

const tradingTime = 15 * time.Second

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := run(ctx)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "demo:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context) (err error) {
	dir, err := os.MkdirTemp("", "tailrace-demo-")
	if err != nil {
		return err
	}
	var servers servers
	defer func() { err = errors.Join(err, servers.close(), os.RemoveAll(dir)) }()

	step("Building tailrace, and starting two MySQL servers and Kafka; the first time, that takes minutes")
	product := &tailrace{dir: dir}
	group, groupCtx := errgroup.WithContext(ctx)
	group.Go(func() error { return product.build(groupCtx) })
	group.Go(func() error { return servers.start(groupCtx) })
	if err := group.Wait(); err != nil {
		return err
	}
	fmt.Printf("source  %s\ntarget  %s\nKafka   %s\n", servers.source.URI(), servers.target.URI(), servers.kafka.Addr)
	if err := servers.source.Script(ctx, "", shopSQL); err != nil {
		return fmt.Errorf("create the shop: %w", err)
	}

	step("tailrace run: copying the shop while it takes orders")
	if err := product.start(&servers); err != nil {
		return err
	}
	defer product.process.Kill()
	if err := watchTrading(ctx, &servers, product); err != nil {
		return err
	}

	step("tailrace wait: the shop has closed")
	if err := product.wait(ctx); err != nil {
		return err
	}
	printCounts(ctx, &servers)
	if err := product.process.Stop(); err != nil {
		return fmt.Errorf("tailrace run did not end cleanly: %w", err)
	}
	return verify(ctx, &servers)
}

// watchTrading writes to the shop for tradingTime, and shows the target following.
func watchTrading(ctx context.Context, servers *servers, product *tailrace) error {
	group, ctx := errgroup.WithContext(ctx)
	closing := time.Now().Add(tradingTime)
	group.Go(func() error { return trade(ctx, servers.source.DB, closing) })
	group.Go(func() error {
		for time.Now().Before(closing) {
			printCounts(ctx, servers)
			select {
			case <-time.After(1500 * time.Millisecond):
			case <-product.process.Exited():
				return errors.Join(errors.New("tailrace run ended early"), product.process.Wait(ctx))
			case <-ctx.Done():
				return ctx.Err()
			}
		}
		return nil
	})
	return group.Wait()
}

func printCounts(ctx context.Context, servers *servers) {
	fmt.Printf("orders: %6s in the source, %6s in the target\n", countOrders(ctx, servers.source.DB), countOrders(ctx, servers.target.DB))
}

func verify(ctx context.Context, servers *servers) error {
	step("The latest messages about orders in Kafka")
	messages := make(map[string][]message)
	for _, table := range shopTables {
		var err error
		if messages[table.name], err = readTopic(ctx, servers.kafka.Addr, table.topic()); err != nil {
			return fmt.Errorf("read topic %s: %w", table.topic(), err)
		}
	}
	printLatest(messages["orders"])

	step("Comparing with the source")
	if err := testenv.Compare(ctx, servers.source.DB, servers.target.DB, "shop"); err != nil {
		return err
	}
	fmt.Println("MySQL: every definition and row is equal")
	for _, table := range shopTables {
		rows, err := table.rows(ctx, servers.source.DB)
		if err != nil {
			return err
		}
		if err := checkFold(messages[table.name], rows); err != nil {
			return fmt.Errorf("topic %s: %w", table.topic(), err)
		}
		fmt.Printf("Kafka: the %d messages of %s fold to the source's %d rows\n", len(messages[table.name]), table.topic(), len(rows))
	}
	return nil
}

func step(title string) { fmt.Printf("\n== %s\n", title) }
