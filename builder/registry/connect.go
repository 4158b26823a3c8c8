// How a registry is reached, and with whose login. Both follow Docker's rules.

package main

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"time"

	"oras.land/oras-go/v2/registry/remote"
	"oras.land/oras-go/v2/registry/remote/auth"
	"oras.land/oras-go/v2/registry/remote/credentials"
	"oras.land/oras-go/v2/registry/remote/retry"
)

// A registry may take long to answer the upload of a large blob, which it first verifies.
const answerTimeout = 5 * time.Minute

var errLogins = errors.New("the stored logins cannot be read")

// authorities adds to the system's those of containers-certs.d(5), and of Docker's like folder.
func authorities(host string) *x509.CertPool {
	pool, err := x509.SystemCertPool()
	if err != nil {
		pool = x509.NewCertPool()
	}
	for _, folder := range []string{"/etc/containers/certs.d", "/etc/docker/certs.d"} {
		entries, _ := os.ReadDir(filepath.Join(folder, host))
		for _, entry := range entries {
			if filepath.Ext(entry.Name()) == ".crt" {
				text, _ := os.ReadFile(filepath.Join(folder, host, entry.Name()))
				pool.AppendCertsFromPEM(text)
			}
		}
	}
	return pool
}

func isLoopback(host string) bool {
	if name, _, err := net.SplitHostPort(host); err == nil {
		host = name
	}
	return host == "localhost" || net.ParseIP(host).IsLoopback()
}

func speaksTLS(ctx context.Context, host string) bool {
	if _, _, err := net.SplitHostPort(host); err != nil {
		host += ":443"
	}
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	dialer := tls.Dialer{Config: &tls.Config{InsecureSkipVerify: true}}
	connection, err := dialer.DialContext(ctx, "tcp", host)
	return err == nil && connection.Close() == nil
}

// logins reads the files, and runs the credential helpers that they name, only when the registry asks for a login.
func logins(files []string) auth.CredentialFunc {
	return func(ctx context.Context, host string) (auth.Credential, error) {
		for _, path := range files {
			store, err := credentials.NewStore(path, credentials.StoreOptions{})
			found := auth.EmptyCredential
			if err == nil {
				found, err = credentials.Credential(store)(ctx, host)
			}
			// Podman keeps Docker Hub's login under another name than Docker does.
			if err == nil && found == auth.EmptyCredential && host == "registry-1.docker.io" {
				found, err = store.Get(ctx, "docker.io")
			}
			if err != nil {
				return found, fmt.Errorf("%w: %s: %v", errLogins, path, err)
			}
			if found != auth.EmptyCredential {
				return found, nil
			}
		}
		return auth.EmptyCredential, nil
	}
}

func connect(ctx context.Context, work job) (*remote.Repository, error) {
	repository, err := remote.NewRepository(work.Reference)
	if err != nil {
		return nil, err
	}
	host := repository.Reference.Registry
	transport := http.DefaultTransport.(*http.Transport).Clone()
	transport.ResponseHeaderTimeout = answerTimeout
	// A registry on loopback may use any certificate, or no TLS at all. That holds for no host that it redirects to.
	repository.PlainHTTP = isLoopback(host) && !speaksTLS(ctx, host)
	transport.TLSClientConfig = &tls.Config{RootCAs: authorities(host)}
	lenient := transport.Clone()
	lenient.TLSClientConfig.InsecureSkipVerify = true
	repository.Client = &auth.Client{
		Client:     &http.Client{Transport: retry.NewTransport(byHost{loopback: lenient, others: transport})},
		Header:     http.Header{"User-Agent": {"unikiln"}},
		Cache:      auth.NewCache(),
		Credential: logins(work.LoginFiles),
	}
	return repository, nil
}

type byHost struct{ loopback, others http.RoundTripper }

func (transports byHost) RoundTrip(request *http.Request) (*http.Response, error) {
	if isLoopback(request.URL.Host) {
		return transports.loopback.RoundTrip(request)
	}
	return transports.others.RoundTrip(request)
}
