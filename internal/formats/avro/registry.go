package avro

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/twmb/avro"
	"github.com/twmb/franz-go/pkg/sr"

	"github.com/tailrace-cdc/tailrace/internal/config"
	"github.com/tailrace-cdc/tailrace/internal/config/tlsclient"
)

const requestTimeout = 10 * time.Second

// CheckRegistry reports whether the registry can be reached and accepts the login. It changes nothing.
func CheckRegistry(ctx context.Context, registry config.Registry) error {
	return withClient(registry, func(client *sr.Client) error {
		_, err := client.Subjects(sr.WithParams(ctx, sr.Limit(1)))
		return err
	})
}

// register returns the ID of a schema under a subject, and adds it there if it is new.
func register(ctx context.Context, registry config.Registry, subject, schema string, isKey bool) (id int, err error) {
	parsed, err := avro.Parse(schema)
	if err != nil {
		return 0, fmt.Errorf("subject %s: the schema is not valid Avro: %w", subject, err)
	}
	err = withClient(registry, func(client *sr.Client) error {
		// Looking first lets an account that may not write use schemas that were registered for it.
		if isKey {
			id, err = findAlike(ctx, client, subject, parsed)
		} else {
			var found sr.SubjectSchema
			found, err = client.LookupSchema(ctx, subject, sr.Schema{Schema: schema})
			id = found.ID
		}
		if id == 0 && (err == nil || statusOf(err) == http.StatusNotFound) {
			const unassigned = -1
			id, err = client.RegisterSchema(ctx, subject, sr.Schema{Schema: schema}, unassigned, unassigned)
		}
		if err == nil && id <= 0 {
			return errors.New("the answer holds no schema ID")
		}
		return err
	})
	if err != nil {
		return 0, fmt.Errorf("subject %s: %w", subject, err)
	}
	return id, nil
}

// findAlike returns the ID of the subject's first schema that gives bytes the same meaning, or 0. The ID is
// part of a key, and so chooses its partition: it must outlast a new default, ENUM member or producer.
func findAlike(ctx context.Context, client *sr.Client, subject string, schema *avro.Schema) (int, error) {
	versions, err := client.Schemas(ctx, subject)
	if err != nil {
		return 0, err
	}
	for _, version := range versions {
		other, err := avro.Parse(version.Schema.Schema)
		if err == nil && slices.Equal(schema.Canonical(), other.Canonical()) && sameUnits(schema.Root(), other.Root()) {
			return version.ID, nil
		}
	}
	return 0, nil
}

// sameUnits compares what the canonical form leaves out: whether a number counts cents, days or microseconds.
func sameUnits(a, b *avro.SchemaNode) bool {
	aName, _ := a.Props["connect.name"].(string)
	bName, _ := b.Props["connect.name"].(string)
	return a.LogicalType == b.LogicalType && a.Scale == b.Scale && a.Precision == b.Precision && (aName == bName || a.Fields != nil) &&
		(a.Items == b.Items || a.Items != nil && b.Items != nil && sameUnits(a.Items, b.Items)) &&
		slices.EqualFunc(a.Branches, b.Branches, func(a, b avro.SchemaNode) bool { return sameUnits(&a, &b) }) &&
		slices.EqualFunc(a.Fields, b.Fields, func(a, b avro.SchemaField) bool { return sameUnits(&a.Type, &b.Type) })
}

// withClient connects anew each time: calls are rare, nothing is left to close, and a renewed certificate is read.
func withClient(registry config.Registry, use func(*sr.Client) error) error {
	uri := registry.URI
	settings, err := tlsclient.Settings(uri.TLS)
	if err != nil {
		return fmt.Errorf("schema registry: %w", err)
	}
	transport := &http.Transport{Proxy: http.ProxyFromEnvironment, TLSClientConfig: settings}
	defer transport.CloseIdleConnections()
	urls := make([]string, len(uri.Hosts))
	for i, host := range uri.Hosts {
		urls[i] = uri.Scheme + "://" + host + uri.Path
	}
	options := []sr.ClientOpt{sr.URLs(urls...), sr.UserAgent("tailrace"), sr.HTTPClient(&http.Client{
		Transport: transport, Timeout: requestTimeout,
		// A redirect would turn a POST into a GET.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	})}
	if uri.User != "" {
		options = append(options, sr.BasicAuth(uri.User, uri.Password.Reveal()))
	}
	client, err := sr.NewClient(options...)
	if err == nil {
		err = use(client)
	}
	if err != nil {
		return &registryError{address: strings.Join(urls, ","), cause: err}
	}
	return nil
}

func statusOf(err error) int {
	if refusal, ok := errors.AsType[*sr.ResponseError](err); ok {
		return refusal.StatusCode
	}
	return 0
}

// registryError gives the registry's own words, cut short, and the remedy.
type registryError struct {
	address string
	cause   error
}

func (e *registryError) Unwrap() error { return e.cause }

func (e *registryError) Error() string {
	cause := strings.Join(strings.Fields(e.cause.Error()), " ")
	if status := statusOf(e.cause); status != 0 {
		cause = fmt.Sprintf("status %d: %s", status, cause)
	}
	return fmt.Sprintf("schema registry %s: %.600s; %s", e.address, cause, e.remedy())
}

func (e *registryError) remedy() string {
	switch status := statusOf(e.cause); {
	case status == http.StatusConflict:
		return "the table's definition is incompatible with the subject's earlier schemas, and it goes on once the registry accepts it: " +
			`make sure that its consumers can read it, then set the subject's compatibility to NONE (PUT /config/SUBJECT with {"compatibility":"NONE"}); ` +
			"if tables share the topic, set subjects: topic-record under registry instead"
	case status == http.StatusUnauthorized:
		return "check the user and the password in the registry's uri"
	case status == http.StatusForbidden:
		return "check the user and the password, and that the account may read and write the subject"
	case status == http.StatusUnprocessableEntity:
		return "check that the subject's mode is READWRITE, and that it holds Avro schemas"
	case status >= http.StatusInternalServerError || status == http.StatusTooManyRequests || status == http.StatusRequestTimeout:
		return "check that the registry is healthy"
	case tlsclient.Remedy(e.cause) != "":
		return tlsclient.Remedy(e.cause) + " (the registry has its own tls)"
	}
	return "check that it is running, and the scheme, port and path of the registry's uri"
}
