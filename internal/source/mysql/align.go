package mysql

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/mysql/binlog"
	"github.com/tailrace-cdc/tailrace/internal/mysql/mysqlwire"
)

// withinPrefix marks a FILE:OFFSET that may lie inside a transaction, as Debezium's do.
const withinPrefix = "within="

// Align moves a position that lies inside a transaction back to that one's beginning. Nothing in a log points
// backwards, so it reads the file from its start.
func (d *driver) Align(ctx context.Context, position change.SourcePosition) (change.SourcePosition, error) {
	if !strings.HasPrefix(string(position), withinPrefix) {
		return position, nil
	}
	p, err := parsePoint(string(position))
	if err != nil {
		return "", err
	}
	err = d.alone(ctx, func(conn *mysqlwire.Conn) error {
		stream, err := binlog.Dump(conn, binlog.Request{File: p.file.name, Offset: binlog.FirstOffset}, d.account)
		if err != nil {
			return err
		}
		defer stream.Close()
		p.offset, err = beginningBefore(stream, p.file.name, p.offset)
		return err
	})
	if err != nil {
		return "", fmt.Errorf("find the transaction at %s: %w", strings.TrimPrefix(string(position), withinPrefix), explainDump(err))
	}
	return p.Position(), nil
}

// beginningBefore returns the offset itself if no transaction goes on there.
func beginningBefore(stream *binlog.Stream, file string, offset uint64) (uint64, error) {
	beginning := uint64(binlog.FirstOffset)
	for {
		event, err := stream.Next()
		if errors.Is(err, io.EOF) || err == nil && stream.File != file {
			return offset, nil
		}
		if err != nil {
			return 0, err
		}
		if event.Type.BeginsTransaction() && event.Offset <= offset {
			beginning = event.Offset
		}
		if event.Offset >= offset {
			return beginning, nil
		}
	}
}
