package mysql

import (
	"context"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/config"
	"github.com/tailrace-cdc/tailrace/internal/mysql/mysqlconn"
	"github.com/tailrace-cdc/tailrace/internal/sink"
)

// PeekProgress reads the progress of a changefeed's tables, without taking it over.
func PeekProgress(ctx context.Context, feed *config.Changefeed) (map[change.Name]sink.Progress, error) {
	db, err := mysqlconn.Open(feed.Sink.URI, nil)
	if err != nil {
		return nil, err
	}
	defer db.Close()
	rows, err := mysqlconn.Records(ctx, db,
		"SELECT schema_name db, table_name name, progress FROM tailrace.checkpoints WHERE changefeed = ? AND progress IS NOT NULL", feed.Name)
	if number := mysqlconn.Number(err); err != nil && number != erUnknownDatabase && number != erNoSuchTable {
		return nil, err
	}
	all := map[change.Name]sink.Progress{}
	for _, row := range rows {
		if all[change.Name{Schema: row["db"], Table: row["name"]}], err = sink.Decode[sink.Progress]([]byte(row["progress"])); err != nil {
			return nil, err
		}
	}
	return all, nil
}
