package mysql

import (
	"go.uber.org/zap"

	"github.com/tailrace-cdc/tailrace/change"
	"github.com/tailrace-cdc/tailrace/internal/dialect"
)

// rebuildsLoseRows reports whether an in-place rebuild may skip a row while deleted ones are being purged.
func rebuildsLoseRows(server dialect.Server) bool {
	v := server.Version
	return !server.MariaDB && (v >= 80027 && v < 80041 || v >= 80100 && v < 80404 || v >= 90000 && v < 90200)
}

// warnOfRebuild speaks of every ALTER, since the server does not say which of them rebuild.
func (a *application) warnOfRebuild(subjects []change.Effect) {
	if a.DDL.Kind == change.AlterTable && len(subjects) > 0 && rebuildsLoseRows(a.target.server.Load().Server) {
		a.target.log.Warn("if this ALTER rebuilds the table in place, the target's version can lose rows (MySQL bug 115608); "+
			"run `tailrace verify`, and upgrade the target to 8.0.41, 8.4.4, 9.2 or later", zap.Stringer("table", subjects[0].Name))
	}
}
