// Package avrotest gives tests a schema registry: franz-go's imitation of Confluent's, to which it adds the
// default rule of compatibility, and outages.
package avrotest

import (
	"bytes"
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"

	"github.com/twmb/avro"
	"github.com/twmb/franz-go/pkg/sr"
	"github.com/twmb/franz-go/pkg/sr/srfake"
)

// Registry is an [http.Handler].
type Registry struct {
	*srfake.Registry
	// Down makes every request fail with status 503.
	Down atomic.Bool
}

// NewRegistry returns an empty registry.
func NewRegistry(options ...srfake.Option) *Registry {
	return &Registry{Registry: srfake.NewRegistry(options...)}
}

func (r *Registry) ServeHTTP(w http.ResponseWriter, request *http.Request) {
	if r.Down.Load() {
		http.Error(w, "<html>\nService Unavailable\n</html>", http.StatusServiceUnavailable)
		return
	}
	subject, registers := strings.CutSuffix(strings.TrimPrefix(request.URL.Path, "/subjects/"), "/versions")
	if registers && request.Method == http.MethodPost {
		if err := r.checkBackward(request, subject); err != nil {
			w.WriteHeader(http.StatusConflict)
			_ = json.NewEncoder(w).Encode(sr.ResponseError{
				ErrorCode: http.StatusConflict, Message: "Schema being registered is incompatible with an earlier schema: " + err.Error(),
			})
			return
		}
	}
	r.Handler().ServeHTTP(w, request)
}

// checkBackward requires that the new schema can read what the subject's latest one wrote.
func (r *Registry) checkBackward(request *http.Request, subject string) error {
	body, err := io.ReadAll(request.Body)
	if err != nil {
		return err
	}
	request.Body = io.NopCloser(bytes.NewReader(body))
	var proposed, latest sr.Schema
	var setting struct{ CompatibilityLevel string }
	r.get(request, "/config/"+subject, &setting)
	r.get(request, "/subjects/"+subject+"/versions/latest", &latest)
	if latest.Schema == "" || setting.CompatibilityLevel == sr.CompatNone.String() {
		return nil
	}
	if err := json.Unmarshal(body, &proposed); err != nil {
		return err
	}
	reader, err := avro.Parse(proposed.Schema)
	if err != nil {
		return err
	}
	return avro.CheckCompatibility(avro.MustParse(latest.Schema), reader)
}

// get leaves answer as it is if there is none.
func (r *Registry) get(login *http.Request, path string, answer any) {
	request, response := httptest.NewRequest(http.MethodGet, path, nil), httptest.NewRecorder()
	request.Header = login.Header
	r.Handler().ServeHTTP(response, request)
	_ = json.Unmarshal(response.Body.Bytes(), answer)
}
