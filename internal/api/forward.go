package api

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"slices"
	"time"

	"github.com/tailrace-cdc/tailrace/internal/base/backoff"
	"github.com/tailrace-cdc/tailrace/internal/cluster"
	"github.com/tailrace-cdc/tailrace/internal/engine"
)

// ownerPatience is how long a command waits for its changefeed to have a node. It covers a take-over.
const ownerPatience = 15 * time.Second

// atOwner has a command carried out by the node that runs the changefeed which its body names.
func (s *server) atOwner(next http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		body, ok := readBody(w, r)
		if !ok {
			return
		}
		r.Body = io.NopCloser(bytes.NewReader(body))
		var subject struct{ Changefeed string }
		if json.Unmarshal(body, &subject) != nil {
			next(w, r) // which says what is wrong with it
			return
		}
		for deadline := time.Now().Add(ownerPatience); ; {
			err := s.tryOwner(w, r, subject.Changefeed, body, next)
			if err == nil {
				return
			}
			if isOwnRequest(r) {
				refuse(w, http.StatusMisdirectedRequest, err.Error())
				return
			}
			if errors.Is(err, engine.ErrName) || time.Now().After(deadline) || backoff.Sleep(r.Context(), retryPause) != nil {
				report(w, nil, err)
				return
			}
		}
	}
}

// tryOwner answers the request, unless it returns why no node has received it.
func (s *server) tryOwner(w http.ResponseWriter, r *http.Request, changefeed string, body []byte, next http.HandlerFunc) error {
	view := s.own.node.View()
	switch owner, owned := view.Owner(changefeed); {
	case view.Runs(changefeed):
		// Just after a take-over it knows none of the tables that a command may name.
		for deadline := time.Now().Add(peerPatience); s.engine.Starting(changefeed) && time.Now().Before(deadline); {
			if err := backoff.Sleep(r.Context(), retryPause); err != nil {
				return err
			}
		}
		next(w, r)
		return nil
	case isOwnRequest(r):
		return fmt.Errorf("node %s does not run changefeed %.64s", view.Self, changefeed)
	case !slices.Contains(view.Changefeeds(), changefeed):
		return engine.UnknownChangefeed(changefeed, view.Changefeeds())
	case !owned || owner.IsSelf:
		return fmt.Errorf("changefeed %s is not running: %w", changefeed, view.Idle(changefeed))
	default:
		return s.forward(w, r, owner, body)
	}
}

func (s *server) forward(w http.ResponseWriter, r *http.Request, owner cluster.Peer, body []byte) error {
	ctx, stop := s.gateway.whileMember(r.Context(), owner)
	defer stop()
	response, err := s.gateway.send(ctx, owner, r.Method, r.URL.Path, body)
	if failure, ok := errors.AsType[*net.OpError](err); ok && failure.Op == "dial" {
		return peerError(owner, err)
	} else if err != nil {
		report(w, nil, fmt.Errorf("it is not known whether the command was carried out: %w", peerError(owner, err)))
		return nil
	}
	defer func() { _ = response.Body.Close() }()
	switch response.StatusCode {
	case http.StatusOK:
		relay(ctx, w, response, owner)
	case http.StatusMisdirectedRequest:
		return peerError(owner, refusalOf(response))
	case http.StatusBadRequest, http.StatusConflict, http.StatusUnprocessableEntity:
		refuse(w, response.StatusCode, refusalOf(response).text)
	default:
		report(w, nil, peerError(owner, refusalOf(response)))
	}
	return nil
}

// relay passes an answer on as it arrives.
func relay(ctx context.Context, w http.ResponseWriter, response *http.Response, owner cluster.Peer) {
	w.Header().Set("Content-Type", response.Header.Get("Content-Type"))
	control := http.NewResponseController(w)
	for decoder := json.NewDecoder(response.Body); ; {
		var value json.RawMessage
		err := decoder.Decode(&value)
		if errors.Is(err, io.EOF) {
			return
		}
		if err != nil {
			if ctx.Err() != nil {
				err = context.Cause(ctx)
			}
			value, _ = json.Marshal(refusal{"the answer broke off: " + peerError(owner, err).Error()}) // a text cannot fail
			if response.Header.Get("Content-Type") == "application/json" {
				w.WriteHeader(http.StatusConflict)
			}
		}
		_ = control.SetWriteDeadline(time.Now().Add(readerPatience)) // fails only if the client has gone
		if _, gone := w.Write(append(value, '\n')); gone != nil || control.Flush() != nil || err != nil {
			return
		}
	}
}
