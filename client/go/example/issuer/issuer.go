package main

import (
	"context"
	"io"
	"log"
	"net/http"
	"time"

	"github.com/golang-jwt/jwt/v5"

	"stampede.example/stampede"
	"stampede.example/stampede/stampedejwt"
)

const tokenLifetime = 5 * time.Minute

// newHandler serves POST /token, with the form field "subject".
func newHandler(client *stampede.Client, key string) http.Handler {
	routes := http.NewServeMux()
	routes.HandleFunc("POST /token", func(w http.ResponseWriter, r *http.Request) {
		subject := r.PostFormValue("subject")
		if subject == "" {
			http.Error(w, "subject is required", http.StatusBadRequest)
			return
		}
		token, err := issue(r.Context(), client, key, subject)
		if err != nil {
			log.Print(err)
			http.Error(w, "no token could be signed", http.StatusServiceUnavailable)
			return
		}
		w.Header().Set("Content-Type", "application/jwt")
		io.WriteString(w, token)
	})
	return routes
}

// issue returns an RS256 token. The kid is among the signed bytes, so the token is built inside
// WithPrimary, which starts over if the version has been retired meanwhile.
func issue(ctx context.Context, client *stampede.Client, key, subject string) (signed string, err error) {
	token := jwt.NewWithClaims(stampedejwt.RS256.WithContext(ctx), jwt.RegisteredClaims{
		Subject:   subject,
		ExpiresAt: jwt.NewNumericDate(time.Now().Add(tokenLifetime)),
	})
	err = client.WithPrimary(ctx, key, func(signer *stampede.Signer) error {
		token.Header["kid"] = signer.KID()
		signed, err = token.SignedString(signer)
		return err
	})
	return signed, err
}
