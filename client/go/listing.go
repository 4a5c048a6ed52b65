package stampede

import (
	"context"

	"stampede.example/stampede/signerpb"
)

// ServerInfo is one replica's version, engines and limits.
type ServerInfo = signerpb.GetServerInfoResponse

// ServerInfo asks any one replica.
func (c *Client) ServerInfo(ctx context.Context) (*ServerInfo, error) {
	ctx, cancel := c.bounded(ctx)
	defer cancel()
	info := new(ServerInfo)
	err := c.ask(ctx, signerpb.SignerService_GetServerInfo_FullMethodName, &signerpb.GetServerInfoRequest{}, info)
	if err != nil {
		return nil, err
	}
	return info, nil
}

// ListKeys returns every key that the caller may `get`, in order of name. It bypasses the cache,
// and one deadline covers all its pages.
func (c *Client) ListKeys(ctx context.Context) ([]*Key, error) {
	ctx, cancel := c.bounded(ctx)
	defer cancel()
	var keys []*Key
	for token := ""; ; {
		var page signerpb.ListKeysResponse
		request := &signerpb.ListKeysRequest{PageToken: token}
		if err := c.ask(ctx, signerpb.SignerService_ListKeys_FullMethodName, request, &page); err != nil {
			return nil, err
		}
		for _, wire := range page.Keys {
			key, err := parseKey(wire)
			if err != nil {
				return nil, err
			}
			keys = append(keys, key)
		}
		if token = page.NextPageToken; token == "" {
			return keys, nil
		}
	}
}

// ask makes a call that any replica can answer, with retries. ctx must have a deadline.
func (c *Client) ask(ctx context.Context, method string, request, reply any) *Error {
	var lastFailure *Error
	for route, failures := c.pool.NewRoute(), 1; ; route, failures = route.AfterFailure(), failures+1 {
		err, pause := c.invoke(ctx, &route, method, request, reply), backoff(failures)
		if err == nil || err == errClosed || !err.isTransient() || err.outlasts(deadlineOf(ctx), pause) {
			return err
		}
		lastFailure = moreTelling(lastFailure, err)
		if ctx.Err() != nil {
			return interrupted(ctx.Err(), lastFailure)
		}
		sleep(ctx, err.retryAfter+pause)
	}
}
