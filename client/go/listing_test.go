package stampede

import (
	"context"
	"fmt"
	"testing"

	"google.golang.org/grpc/codes"

	"stampede.example/stampede/internal/testserver"
)

func TestListKeysReadsEveryPage(t *testing.T) {
	const count = 101 // A page holds 100.
	files := map[string]string{}
	for i := range count {
		files[fmt.Sprintf("key-%03d.pem", i)] = testserver.KeyPEM(signingKey)
	}
	client := newClient(t, testserver.Start(t, testserver.NewFolder(t, files)).Address, Config{})
	keys, err := client.ListKeys(t.Context())
	check(t, err)
	if len(keys) != count {
		t.Fatalf("got %d keys; want %d", len(keys), count)
	}
	for i, key := range keys {
		if key.Name != fmt.Sprintf("key-%03d", i) || !key.Version(0).PublicKey.Equal(publicKey(signingKey)) {
			t.Errorf("key %d is %v", i, key)
		}
	}
}

func TestServerInfoNamesTheEngineAndLimits(t *testing.T) {
	_, client := startStandard(t)
	info, err := client.ServerInfo(t.Context())
	check(t, err)
	if info.Version == "" || info.Engines[0].Kind != "cpu" || info.Limits.MaxBatchItems != 4096 {
		t.Errorf("got %v", info)
	}
}

func TestListingEndsWithItsContextOrItsClient(t *testing.T) {
	_, client := startStandard(t)
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	_, err := client.ListKeys(ctx)
	expectError(t, err, codes.Canceled, context.Canceled)
	client.Close()
	_, err = client.ServerInfo(t.Context())
	expectError(t, err, codes.Canceled, ErrClientClosed)
}
