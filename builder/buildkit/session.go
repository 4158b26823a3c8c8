// The client's side of a build: BuildKit asks a session for the context, secrets and logins.

package main

import (
	"context"
	"net"
	"strings"

	"github.com/moby/buildkit/identity"
	"github.com/moby/buildkit/session"
	"github.com/moby/buildkit/session/auth"
	"github.com/moby/buildkit/session/filesync"
	"github.com/moby/buildkit/session/secrets/secretsprovider"
	"github.com/tonistiigi/fsutil"
	"google.golang.org/grpc"
)

type logins struct {
	auth.UnimplementedAuthServer
	byRegistry map[string]string
}

func (l *logins) Register(server *grpc.Server) { auth.RegisterAuthServer(server, l) }

func (l *logins) Credentials(_ context.Context, request *auth.CredentialsRequest) (*auth.CredentialsResponse, error) {
	user, password, _ := strings.Cut(l.byRegistry[request.Host], ":")
	return &auth.CredentialsResponse{Username: user, Secret: password}, nil
}

func startSession(ctx context.Context, manager *session.Manager, work job) (*session.Session, error) {
	// With a key that it had seen before, BuildKit would update its old copy of the context, and take
	// a file with the same size and time for unchanged.
	client, err := session.NewSession(ctx, identity.NewID())
	if err != nil {
		return nil, err
	}
	folders := filesync.StaticDirSource{}
	for name, path := range map[string]string{"context": work.Context, "dockerfile": work.Recipe} {
		if folders[name], err = fsutil.NewFS(path); err != nil {
			return nil, err
		}
	}
	client.Allow(filesync.NewFSSyncProvider(folders))
	client.Allow(secretsprovider.FromMap(work.Secrets))
	client.Allow(&logins{byRegistry: work.Logins})

	go client.Run(ctx, func(_ context.Context, _ string, headers map[string][]string) (net.Conn, error) {
		near, far := net.Pipe()
		go manager.HandleConn(ctx, far, headers)
		return near, nil
	})
	_, err = manager.Get(ctx, client.ID(), false)
	return client, err
}
