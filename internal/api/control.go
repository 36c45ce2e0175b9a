package api

import (
	"context"
	"net/http"

	"github.com/tailrace-cdc/tailrace/internal/engine"
)

func (s *server) reload(w http.ResponseWriter, r *http.Request) {
	// A reload does not stop half-way because its caller has gone.
	reloaded, err := s.scopeOf(r).Reload(s.process)
	report(w, reloaded, err)
}

func command(act func(context.Context, engine.Subject) error) http.HandlerFunc {
	return onSubject(func(ctx context.Context, subject engine.Subject) (engine.Subject, error) {
		return subject, act(ctx, subject)
	})
}

func onSubject[Outcome any](act func(context.Context, engine.Subject) (Outcome, error)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		var request struct {
			Changefeed string  `json:"changefeed"`
			Table      *string `json:"table"`
		}
		if !readRequest(w, r, &request) {
			return
		}
		subject := engine.Subject{Changefeed: request.Changefeed}
		if request.Table != nil {
			// An empty table, as from an unset variable, must not stand for all.
			if subject.Table = *request.Table; subject.Table == "" {
				refuse(w, http.StatusBadRequest, "table is empty; name one, or leave the key out to act on the whole changefeed")
				return
			}
		}
		outcome, err := act(r.Context(), subject)
		report(w, outcome, err)
	}
}
