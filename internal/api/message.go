package api

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"time"

	"github.com/tailrace-cdc/tailrace/internal/engine"
)

const maxRequestSize = 1 << 20

// refusal is the body of every answer but a success.
type refusal struct {
	Error string `json:"error"`
}

// readRequest reads a body of JSON. If it cannot, it answers and returns false.
func readRequest(w http.ResponseWriter, r *http.Request, request any) bool {
	body, ok := readBody(w, r)
	if !ok {
		return false
	}
	err := decodeStrictly(body, request)
	if err != nil {
		refuseBody(w, err)
	}
	return err == nil
}

func readBody(w http.ResponseWriter, r *http.Request) (body []byte, ok bool) {
	// These fail only if the client has gone, which the read shows.
	connection := http.NewResponseController(w)
	_ = connection.SetReadDeadline(time.Now().Add(readPatience))
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxRequestSize))
	switch {
	case err == nil:
		_ = connection.SetReadDeadline(time.Time{})
	case errors.As(err, new(*http.MaxBytesError)):
		refuseSize(w)
	default:
		refuseBody(w, err)
	}
	return body, err == nil
}

func refuseBody(w http.ResponseWriter, err error) {
	refuse(w, http.StatusBadRequest, fmt.Sprintf("the body is not the JSON object that %s describes: %.200s", specPath, err))
}

// decodeStrictly refuses unknown keys: a misspelt "table" would turn a command on the whole changefeed.
func decodeStrictly(body []byte, request any) error {
	decoder := json.NewDecoder(bytes.NewReader(body))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(request); err != nil {
		return err
	}
	if len(bytes.TrimSpace(body[decoder.InputOffset():])) > 0 {
		return errors.New("more follows it")
	}
	return nil
}

func refuseSize(w http.ResponseWriter) {
	w.Header().Set("Connection", "close") // or the server would read on before it answers
	refuse(w, http.StatusRequestEntityTooLarge, fmt.Sprintf("a request's body may have at most %d MiB", maxRequestSize>>20))
}

// report answers with the outcome of a command, or its error.
func report(w http.ResponseWriter, outcome any, err error) {
	switch {
	case err == nil:
		answer(w, outcome)
	case errors.Is(err, engine.ErrName), errors.Is(err, engine.ErrConfiguration):
		refuse(w, http.StatusUnprocessableEntity, err.Error())
	default:
		refuse(w, http.StatusConflict, err.Error())
	}
}

func answer(w http.ResponseWriter, value any) { writeJSON(w, http.StatusOK, value) }

func refuse(w http.ResponseWriter, status int, why string) { writeJSON(w, status, refusal{why}) }

func writeJSON(w http.ResponseWriter, status int, value any) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(value) // fails only if the client has gone
}
