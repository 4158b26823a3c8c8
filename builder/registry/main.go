// Moves an image to or from an OCI registry, with ORAS as a library.
//
// builder/registry.ts starts it with one job on standard input, and reads one outcome from standard output.
package main

import (
	"context"
	"encoding/json"
	"errors"
	"log"
	"net"
	"net/http"
	"os"

	"oras.land/oras-go/v2/errdef"
	"oras.land/oras-go/v2/registry/remote/auth"
	"oras.land/oras-go/v2/registry/remote/errcode"
)

type job struct {
	// Action is "push" or "pull".
	Action string
	// Reference is in full: REGISTRY/NAME, then a tag or a digest.
	Reference string
	// File is read by a push, and created by a pull, which writes at most MaxBytes.
	File     string
	MaxBytes int64
	// Config describes the image to those who browse the registry.
	Config json.RawMessage
	// LoginFiles are in the format of Docker's config.json. The first that knows the registry counts.
	LoginFiles []string
}

// outcome has the manifest's Digest if the job succeeded.
type outcome struct {
	Digest string `json:"digest,omitempty"`
	Error  string `json:"error,omitempty"`
	// Cause sorts the error, so that the caller can give a remedy.
	Cause string `json:"cause,omitempty"`
}

func causeOf(err error) string {
	var refusal *errcode.ErrorResponse
	var network *net.OpError
	switch {
	case errors.Is(err, errLogins):
		return "logins"
	case errors.Is(err, errContainer):
		return "container"
	case errors.Is(err, errForeign):
		return "foreign"
	case errors.Is(err, errDamaged):
		return "damaged"
	case errors.Is(err, errdef.ErrNotFound):
		return "absent"
	case errors.Is(err, errdef.ErrInvalidReference):
		return "reference"
	case errors.Is(err, auth.ErrBasicCredentialNotFound),
		errors.As(err, &refusal) &&
			(refusal.StatusCode == http.StatusUnauthorized || refusal.StatusCode == http.StatusForbidden):
		return "denied"
	case errors.As(err, &network):
		return "unreachable"
	}
	return ""
}

func perform(ctx context.Context, work job) (string, error) {
	repository, err := connect(ctx, work)
	if err != nil {
		return "", err
	}
	if work.Action == "push" {
		return push(ctx, repository, work)
	}
	return pull(ctx, repository, work)
}

func main() {
	var work job
	if err := json.NewDecoder(os.Stdin).Decode(&work); err != nil {
		log.Fatal(err)
	}
	digest, err := perform(context.Background(), work)
	result := outcome{Digest: digest}
	if err != nil {
		result = outcome{Error: err.Error(), Cause: causeOf(err)}
	}
	if err := json.NewEncoder(os.Stdout).Encode(result); err != nil {
		log.Fatal(err)
	}
}
