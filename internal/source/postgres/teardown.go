package postgres

import (
	"context"
	"fmt"

	"github.com/tailrace-cdc/tailrace/internal/config"
	"github.com/tailrace-cdc/tailrace/internal/source/postgres/pgconnect"
	"github.com/tailrace-cdc/tailrace/internal/source/postgres/pgpublish"
)

// Teardown drops a source's slot, unless it is in use, and its publication, if Tailrace made that. It says what
// it did, a line each.
func Teardown(ctx context.Context, uri config.URI, replication config.Replication) (done []string, err error) {
	conn, err := pgconnect.Connect(ctx, uri)
	if err != nil {
		return nil, err
	}
	defer conn.Close(ctx)
	name := replication.Slot
	switch state, err := readSlot(ctx, conn, name); {
	case err != nil:
		return nil, err
	case !state.exists:
		done = append(done, "there is no slot "+name)
	case !state.suits:
		return nil, foreignSlot(name)
	case state.holder != 0:
		return nil, fmt.Errorf("the slot %s is in use by the server's process %d; stop Tailrace first", name, state.holder)
	default:
		if _, err := conn.Exec(ctx, "SELECT pg_drop_replication_slot($1)", name); err != nil {
			return nil, fmt.Errorf("drop the slot %s: %w", name, err)
		}
		done = append(done, "dropped the slot "+name)
	}
	switch publication, err := pgpublish.Find(ctx, conn, replication.Publication, name); {
	case err != nil:
		return done, err
	case !publication.Exists:
		return append(done, "there is no publication "+publication.Name), nil
	case !publication.Ours:
		return append(done, "left the publication "+publication.Name+", which Tailrace did not make"), nil
	default:
		if err := publication.Drop(ctx, conn); err != nil {
			return done, err
		}
		return append(done, "dropped the publication "+publication.Name), nil
	}
}
