// Package stampedejwt lets github.com/golang-jwt/jwt sign with a [stampede.Signer]. That library's
// own methods take only an *rsa.PrivateKey. They verify these tokens as usual.
//
//	token := jwt.NewWithClaims(stampedejwt.RS256, claims)
//	token.Header["kid"] = signer.KID()
//	signed, err := token.SignedString(signer)
package stampedejwt

import (
	"context"
	"crypto"
	"crypto/rsa"
	"fmt"

	"github.com/golang-jwt/jwt/v5"

	"stampede.example/stampede"
)

// A Method is a [jwt.SigningMethod] whose signing key is a [*stampede.Signer].
type Method struct {
	jwt.SigningMethod // Names the algorithm, and verifies.

	options crypto.SignerOpts
	ctx     context.Context
}

// The RSA algorithms of RFC 7518. Each signs within the client's Config.Timeout.
var (
	RS256 = newMethod(jwt.SigningMethodRS256, crypto.SHA256)
	RS384 = newMethod(jwt.SigningMethodRS384, crypto.SHA384)
	RS512 = newMethod(jwt.SigningMethodRS512, crypto.SHA512)
	PS256 = newMethod(jwt.SigningMethodPS256, pss(crypto.SHA256))
	PS384 = newMethod(jwt.SigningMethodPS384, pss(crypto.SHA384))
	PS512 = newMethod(jwt.SigningMethodPS512, pss(crypto.SHA512))
)

func newMethod(standard jwt.SigningMethod, options crypto.SignerOpts) Method {
	return Method{standard, options, context.Background()}
}

func pss(hash crypto.Hash) *rsa.PSSOptions {
	return &rsa.PSSOptions{Hash: hash, SaltLength: rsa.PSSSaltLengthEqualsHash}
}

// WithContext returns the same method, with the deadline and cancellation of ctx.
func (m Method) WithContext(ctx context.Context) Method {
	m.ctx = ctx
	return m
}

// Sign returns the signer's errors as they are, so [stampede.Client.WithPrimary] can act on them.
func (m Method) Sign(text string, key any) ([]byte, error) {
	signer, ok := key.(*stampede.Signer)
	if !ok {
		return nil, fmt.Errorf("%w: stampedejwt needs a *stampede.Signer, not a %T", jwt.ErrInvalidKeyType, key)
	}
	hasher := m.options.HashFunc().New()
	hasher.Write([]byte(text))
	return signer.SignContext(m.ctx, hasher.Sum(nil), m.options)
}
