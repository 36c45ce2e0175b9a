package mysql

import (
	"testing"

	"github.com/tailrace-cdc/tailrace/internal/source/sourcetest"
)

func TestConformance(t *testing.T) {
	sourcetest.Run(t, func(t *testing.T) sourcetest.Subject {
		f := newFixture(t, withGTIDs)
		return sourcetest.Subject{Driver: f.driver, Schema: f.database, DB: f.server.DB}
	})
}
