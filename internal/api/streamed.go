package api

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/tailrace-cdc/tailrace/internal/engine"
	"github.com/tailrace-cdc/tailrace/internal/verify"
)

const (
	verifyPath  = prefix + "verify"
	cutoverPath = prefix + "cutover"

	readerPatience = time.Minute
)

// line is one of a streamed answer. The last says that the work is done, or why it is not.
type line[Event any] struct {
	Event *Event `json:"event,omitempty"`
	Done  bool   `json:"done,omitempty"`
	Error string `json:"error,omitempty"`
}

// streamed answers with a line for each event. Work that fails before its first is refused like any command.
// The work ends when its caller goes.
func streamed[Request, Event any](work func(context.Context, Request, func(Event)) error) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		var request Request
		if !readRequest(w, r, &request) {
			return
		}
		ctx, cancel := context.WithCancel(r.Context())
		defer cancel()
		begun, control := false, http.NewResponseController(w)
		send := func(l line[Event]) {
			if !begun {
				w.Header().Set("Content-Type", "application/x-ndjson")
			}
			begun = true
			// A caller that has stopped reading must not keep the work's connections for ever.
			_ = control.SetWriteDeadline(time.Now().Add(readerPatience))
			if json.NewEncoder(w).Encode(l) != nil || control.Flush() != nil {
				cancel()
			}
		}
		switch err := work(ctx, request, func(event Event) { send(line[Event]{Event: &event}) }); {
		case err == nil:
			send(line[Event]{Done: true})
		case begun:
			send(line[Event]{Error: err.Error()})
		default:
			report(w, nil, err)
		}
	}
}

// Verify has the process compare a changefeed's tables.
func (c *Client) Verify(ctx context.Context, request engine.VerifyRequest, report func(verify.Event)) error {
	if err := c.confirm(ctx, request.Changefeed, sameTables); err != nil {
		return err
	}
	return follow(ctx, c, verifyPath, request, report)
}

// Cutover has the process end a changefeed for good.
func (c *Client) Cutover(ctx context.Context, request engine.CutoverRequest, report func(engine.CutoverEvent)) error {
	if err := c.confirm(ctx, request.Changefeed, sameTables); err != nil {
		return err
	}
	return follow(ctx, c, cutoverPath, request, report)
}

func follow[Event any](ctx context.Context, c *Client, path string, request any, report func(Event)) error {
	response, err := c.open(ctx, http.MethodPost, path, request)
	if err != nil {
		return err
	}
	defer func() { _ = response.Body.Close() }()
	for decoder := json.NewDecoder(response.Body); ; {
		var l line[Event]
		switch err := decoder.Decode(&l); {
		case err != nil && ctx.Err() != nil:
			return context.Cause(ctx)
		case err != nil:
			return fmt.Errorf("the process at %s went away before the end: %w", c.config.Listen, err)
		case l.Error != "":
			return errors.New(l.Error)
		case l.Done:
			return nil
		case l.Event != nil:
			report(*l.Event)
		}
	}
}
