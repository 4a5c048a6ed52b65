package stampedejwt

import (
	"context"
	"errors"
	"testing"

	"github.com/golang-jwt/jwt/v5"

	"stampede.example/stampede"
	"stampede.example/stampede/internal/testserver"
)

func TestTokensVerifyAgainstJWKS(t *testing.T) {
	server := testserver.Start(t, testserver.NewFolder(t, map[string]string{
		"jwt.pem": testserver.KeyPEM(0), "jwt.yaml": "jwks: true",
	}))
	client, err := stampede.New(server.Address, stampede.Config{})
	testserver.Check(t, err)
	defer client.Close()
	signer, err := client.Signer(t.Context(), "jwt", 0)
	testserver.Check(t, err)
	published := server.JWKS(t, "jwt")

	for name, method := range map[string]Method{
		"RS256": RS256, "RS384": RS384, "RS512": RS512, "PS256": PS256, "PS384": PS384, "PS512": PS512,
	} {
		token := jwt.NewWithClaims(method, jwt.RegisteredClaims{Subject: "build-42"})
		token.Header["kid"] = signer.KID()
		signed, err := token.SignedString(signer)
		testserver.Check(t, err)
		_, err = jwt.Parse(signed, func(token *jwt.Token) (any, error) {
			return published[token.Header["kid"].(string)], nil
		}, jwt.WithValidMethods([]string{name}), jwt.WithSubject("build-42"))
		testserver.Check(t, err)
	}

	ended, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := jwt.New(RS256.WithContext(ended)).SignedString(signer); !errors.Is(err, context.Canceled) {
		t.Errorf("an ended context gave %v", err)
	}
}

func TestAnotherKindOfKeyIsRefused(t *testing.T) {
	if _, err := jwt.New(RS256).SignedString(testserver.Key(0)); !errors.Is(err, jwt.ErrInvalidKeyType) {
		t.Errorf("got %v", err)
	}
}
