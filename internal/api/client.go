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
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/tailrace-cdc/tailrace/internal/base/backoff"
	"github.com/tailrace-cdc/tailrace/internal/config"
	"github.com/tailrace-cdc/tailrace/internal/engine"
)

const (
	retryPause     = 50 * time.Millisecond
	maxRefusalSize = 1 << 20
)

// ErrNoAnswer reports that the process could not be reached.
var ErrNoAnswer = errors.New("no answer")

// UsageError is the process's answer to a wrong name, configuration or token.
type UsageError string

func (e UsageError) Error() string { return string(e) }

// Client asks the process that runs a configuration.
type Client struct {
	config *config.Config
	http   http.Client
}

// NewClient returns a client.
func NewClient(cfg *config.Config) *Client {
	return &Client{config: cfg, http: http.Client{
		Transport: &http.Transport{DisableKeepAlives: true, TLSClientConfig: pinned(cfg.API.TLS)},
		// Whatever redirects is not Tailrace, and gets no second request.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}}
}

// Status returns the state of all changefeeds.
func (c *Client) Status(ctx context.Context) (engine.Status, error) {
	return ask[engine.Status](ctx, c, http.MethodGet, statusPath, nil)
}

// Summary returns the totals of all changefeeds.
func (c *Client) Summary(ctx context.Context) (engine.Summary, error) {
	return ask[engine.Summary](ctx, c, http.MethodGet, summaryPath, nil)
}

// Tables returns a page of tables, those first that most need attention.
func (c *Client) Tables(ctx context.Context, q engine.TableQuery) (engine.TablePage, error) {
	return ask[engine.TablePage](ctx, c, http.MethodGet, tablesPath+"?"+tableParameters(q), nil)
}

func tableParameters(q engine.TableQuery) string {
	return url.Values{
		"changefeed": {q.Changefeed}, "state": {q.State}, "search": {q.Search}, "offset": {strconv.Itoa(q.Offset)}, "limit": {strconv.Itoa(q.Limit)},
	}.Encode()
}

// Wait returns once the process has caught up. It retries until the process answers, unless that refuses the client.
func (c *Client) Wait(ctx context.Context) error {
	var last error
	for {
		status, err := ask[engine.Status](ctx, c, http.MethodGet, waitPath, nil)
		if err == nil {
			return c.checkChangefeeds(status)
		}
		if errors.As(err, new(UsageError)) {
			return err
		}
		if ctx.Err() == nil || last == nil {
			last = err
		}
		if backoff.Sleep(ctx, retryPause) != nil {
			return last
		}
	}
}

// Paused returns all that is paused.
func (c *Client) Paused(ctx context.Context) ([]engine.Subject, error) {
	return ask[[]engine.Subject](ctx, c, http.MethodGet, pausesPath, nil)
}

// Reload has the process read its configuration file again.
func (c *Client) Reload(ctx context.Context) (engine.Reloaded, error) {
	return ask[engine.Reloaded](ctx, c, http.MethodPost, reloadPath, nil)
}

// Do has the process carry out a command.
func (c *Client) Do(ctx context.Context, command Command, subject engine.Subject) error {
	if err := c.confirm(ctx, subject.Changefeed, sameServers); err != nil {
		return err
	}
	_, err := ask[engine.Subject](ctx, c, http.MethodPost, command.path(), subject)
	return err
}

// Skip has the process pass over the change that a table is stuck on.
func (c *Client) Skip(ctx context.Context, subject engine.Subject) (engine.Skipped, error) {
	if err := c.confirm(ctx, subject.Changefeed, sameServers); err != nil {
		return engine.Skipped{}, err
	}
	return ask[engine.Skipped](ctx, c, http.MethodPost, skipPath, subject)
}

// Approve has the process let through what the subject waits for.
func (c *Client) Approve(ctx context.Context, subject engine.Subject) ([]engine.Approved, error) {
	if err := c.confirm(ctx, subject.Changefeed, sameServers); err != nil {
		return nil, err
	}
	return ask[[]engine.Approved](ctx, c, http.MethodPost, approvePath, subject)
}

func ask[Answer any](ctx context.Context, c *Client, method, path string, body any) (answer Answer, err error) {
	response, err := c.open(ctx, method, path, body)
	if err != nil {
		return answer, err
	}
	defer func() { _ = response.Body.Close() }()
	if err := json.NewDecoder(response.Body).Decode(&answer); err != nil {
		return answer, fmt.Errorf("read the answer of %s: %w", c.config.Listen, err)
	}
	return answer, nil
}

// open sends a request, with a body of JSON unless that is nil. It returns only a success, which the caller closes.
func (c *Client) open(ctx context.Context, method, path string, body any) (_ *http.Response, err error) {
	var encoded []byte
	if body != nil {
		if encoded, err = json.Marshal(body); err != nil {
			return nil, err
		}
	}
	request, err := http.NewRequestWithContext(ctx, method, URL(c.config)+path, bytes.NewReader(encoded))
	if err != nil {
		return nil, err
	}
	request.Header.Set("Content-Type", "application/json")
	if token := c.config.API.Token.Reveal(); token != "" {
		request.Header.Set("Authorization", "Bearer "+token)
	}
	response, err := c.http.Do(request)
	switch {
	case errors.Is(err, http.ErrSchemeMismatch):
		return nil, c.mismatch("it does not use TLS", "restart it")
	case errors.Is(err, errOtherCertificate):
		return nil, c.mismatch(errOtherCertificate.Error(), "send it SIGHUP")
	case err != nil:
		return nil, fmt.Errorf("%w from %s; is `tailrace run` running with this file? (%w)", ErrNoAnswer, c.config.Listen, err)
	case response.StatusCode != http.StatusOK:
		defer func() { _ = response.Body.Close() }()
		return nil, c.explain(response)
	}
	return response, nil
}

func (c *Client) mismatch(how, remedy string) error {
	return UsageError(fmt.Sprintf("the process at %s does not fit this file: %s; if you have changed `api`, %s", c.config.Listen, how, remedy))
}

func (c *Client) explain(response *http.Response) error {
	body, _ := io.ReadAll(io.LimitReader(response.Body, maxRefusalSize)) // a part serves too
	var refused refusal
	if json.Unmarshal(body, &refused) != nil || refused.Error == "" {
		if bytes.Contains(body, []byte("HTTP request to an HTTPS server")) {
			return c.mismatch("it uses TLS", "restart it")
		}
		return fmt.Errorf("%s answered %s: %.200s", c.config.Listen, response.Status, strings.TrimSpace(string(body)))
	}
	switch response.StatusCode {
	case http.StatusUnauthorized:
		return c.mismatch("it wants another api.token", "send it SIGHUP")
	case http.StatusBadRequest, http.StatusForbidden, http.StatusRequestEntityTooLarge, http.StatusUnprocessableEntity:
		return UsageError(refused.Error)
	case http.StatusConflict:
		return errors.New(refused.Error)
	}
	return fmt.Errorf("%s answered %s: %s", c.config.Listen, response.Status, refused.Error)
}

// URL returns where this machine reaches the process that runs a configuration.
func URL(cfg *config.Config) string {
	address := url.URL{Scheme: "http", Host: cfg.Listen}
	if cfg.API.TLS.Cert != "" {
		address.Scheme = "https"
	}
	if host, port, err := net.SplitHostPort(cfg.Listen); err == nil && (host == "" || net.ParseIP(host).IsUnspecified()) {
		address.Host = net.JoinHostPort("localhost", port)
	}
	return address.String()
}
