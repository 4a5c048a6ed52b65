package stampede

import (
	"bytes"
	"crypto"
	"crypto/rsa"
	"testing"

	"google.golang.org/grpc/codes"

	"stampede.example/stampede/internal/testserver"
)

func wrapping(plaintext string) EncryptRequest {
	return EncryptRequest{Key: "wrap", Padding: OAEP, Hash: crypto.SHA256, Plaintext: []byte(plaintext)}
}

// expectRoundTrip encrypts here and decrypts on the server.
func expectRoundTrip(t *testing.T, client *Client, r EncryptRequest, version uint32) {
	t.Helper()
	ciphertext, err := client.Encrypt(t.Context(), r)
	check(t, err)
	plaintext, err := client.Decrypt(t.Context(), DecryptRequest{
		Key: r.Key, Version: ciphertext.Version, Padding: r.Padding,
		Hash: r.Hash, MGF1Hash: r.MGF1Hash, Label: r.Label, Ciphertext: ciphertext.Bytes,
	})
	check(t, err)
	if !bytes.Equal(plaintext.Bytes, r.Plaintext) || ciphertext.Version != version {
		t.Errorf("got %q from version %d; want %q from %d", plaintext.Bytes, ciphertext.Version, r.Plaintext, version)
	}
}

func TestEncryptTakesPlaintextsUpToTheLimit(t *testing.T) {
	_, client := startStandard(t)
	for limit, request := range map[int]EncryptRequest{
		245: {Key: "wrap", Padding: PKCS1v15},
		214: {Key: "wrap", Padding: OAEP, Hash: crypto.SHA1},
		190: {Key: "wrap", Padding: OAEP, Hash: crypto.SHA256, MGF1Hash: crypto.SHA1},
		126: {Key: "wrap", Padding: OAEP, Hash: crypto.SHA512, Label: make([]byte, maxLabelBytes)},
	} {
		expectRoundTrip(t, client, request, 1)
		request.Plaintext = bytes.Repeat([]byte("a"), limit)
		expectRoundTrip(t, client, request, 1)
		request.Plaintext = append(request.Plaintext, 'a')
		_, err := client.Encrypt(t.Context(), request)
		expectError(t, err, codes.InvalidArgument, ErrMessageTooLong)
		expectError(t, err, codes.InvalidArgument, rsa.ErrMessageTooLong)
	}
}

func TestEncryptUsesThePrimaryOrTheNamedVersion(t *testing.T) {
	keys := standardKeys(t)
	keys.Write(t, "wrap.v2.pem", testserver.KeyPEM(spareKey))
	keys.Write(t, "wrap.yaml", "{purpose: decrypt, primary: 2}")
	client := newClient(t, testserver.Start(t, keys).Address, Config{})
	request := wrapping("a")
	expectRoundTrip(t, client, request, 2)
	key, err := client.Key(t.Context(), "wrap")
	check(t, err)
	request.Version, request.KID = 1, key.Version(1).KID
	expectRoundTrip(t, client, request, 1)
}

func TestEncryptRefusesBadRequests(t *testing.T) {
	keys := standardKeys(t)
	keys.Write(t, "wrap.v2.pem", testserver.KeyPEM(spareKey))
	keys.Write(t, "wrap.yaml", "{purpose: decrypt, hashes: [sha256], primary: 1, disabled: [2]}")
	keys.Write(t, "suspended.pem", testserver.KeyPEM(decryptionKey))
	keys.Write(t, "suspended.yaml", "{purpose: decrypt, disabled: [1]}")
	client := newClient(t, testserver.Start(t, keys).Address, Config{})
	for _, c := range []struct {
		change func(*EncryptRequest)
		code   codes.Code
		reason Reason
	}{
		{func(r *EncryptRequest) { r.Padding = PSS }, codes.InvalidArgument, ErrInvalidPadding},
		{func(r *EncryptRequest) { r.Hash = 0 }, codes.InvalidArgument, ErrInvalidHash},
		{func(r *EncryptRequest) { r.MGF1Hash = crypto.MD5 }, codes.InvalidArgument, ErrInvalidHash},
		{func(r *EncryptRequest) { r.Padding = PKCS1v15 }, codes.InvalidArgument, ErrFieldNotApplicable},
		{func(r *EncryptRequest) { r.Label = make([]byte, maxLabelBytes+1) }, codes.InvalidArgument, ErrLabelTooLong},
		{func(r *EncryptRequest) { r.Version = 3 }, codes.NotFound, ErrVersionNotFound},
		{func(r *EncryptRequest) { r.Version = 2 }, codes.FailedPrecondition, ErrVersionDisabled},
		{func(r *EncryptRequest) { r.Key = "suspended" }, codes.FailedPrecondition, ErrVersionDisabled},
		{func(r *EncryptRequest) { r.Key = "jwt" }, codes.FailedPrecondition, ErrWrongPurpose},
		{func(r *EncryptRequest) { r.KID = "another" }, codes.FailedPrecondition, ErrKIDMismatch},
		{func(r *EncryptRequest) { r.Padding, r.Hash = PKCS1v15, 0 }, codes.FailedPrecondition, ErrPaddingNotAllowed},
		{func(r *EncryptRequest) { r.Hash = crypto.SHA384 }, codes.FailedPrecondition, ErrHashNotAllowed},
	} {
		request := wrapping("a")
		c.change(&request)
		_, err := client.Encrypt(t.Context(), request)
		expectError(t, err, c.code, c.reason)
	}
}
