package stampede

import (
	"bytes"
	"crypto"
	"crypto/rand"
	"crypto/rsa"
	"testing"

	"google.golang.org/grpc/codes"

	"stampede.example/stampede/internal/testserver"
)

func standardDecrypter(t *testing.T) *Decrypter {
	_, client := startStandard(t)
	decrypter, err := client.Decrypter(t.Context(), "wrap", 0)
	check(t, err)
	return decrypter
}

func TestDecrypterUsesEveryOAEPOption(t *testing.T) {
	decrypter := standardDecrypter(t)
	options := &rsa.OAEPOptions{Hash: crypto.SHA256, MGFHash: crypto.SHA1, Label: []byte("label")}
	for _, secret := range []string{"secret", ""} {
		ciphertext, err := rsa.EncryptOAEPWithOptions(rand.Reader, decrypter.Public().(*rsa.PublicKey), []byte(secret), options)
		check(t, err)
		if plaintext, err := decrypter.Decrypt(nil, ciphertext, options); err != nil || string(plaintext) != secret {
			t.Errorf("got %q, with error %v", plaintext, err)
		}
		_, err = decrypter.Decrypt(nil, ciphertext, &rsa.OAEPOptions{Hash: crypto.SHA256, Label: options.Label})
		expectError(t, err, codes.InvalidArgument, rsa.ErrDecryption)
		_, err = decrypter.Decrypt(nil, ciphertext, "options")
		expectError(t, err, codes.InvalidArgument, ErrInvalidPadding)
	}
}

func TestSessionKeyAlwaysHasItsLength(t *testing.T) {
	decrypter := standardDecrypter(t)
	secret := []byte("sixteen byte key")
	valid, err := rsa.EncryptPKCS1v15(rand.Reader, publicKey(decryptionKey), secret)
	check(t, err)
	for _, options := range []crypto.DecrypterOpts{nil, &rsa.PKCS1v15DecryptOptions{}, &rsa.PKCS1v15DecryptOptions{SessionKeyLen: 16}} {
		if plaintext, err := decrypter.Decrypt(nil, valid, options); err != nil || !bytes.Equal(plaintext, secret) {
			t.Errorf("%v: got %q, with error %v", options, plaintext, err)
		}
	}
	for _, ciphertext := range [][]byte{valid, bytes.Repeat([]byte{1}, len(valid))} {
		key, err := decrypter.Decrypt(nil, ciphertext, &rsa.PKCS1v15DecryptOptions{SessionKeyLen: 32})
		if err != nil || len(key) != 32 || bytes.HasPrefix(key, secret) || bytes.Equal(key, make([]byte, 32)) {
			t.Errorf("got %x, with error %v; want 32 random bytes", key, err)
		}
	}
	_, err = decrypter.Decrypt(nil, valid, &rsa.PKCS1v15DecryptOptions{SessionKeyLen: 246})
	expectError(t, err, codes.InvalidArgument, rsa.ErrDecryption)
}

func TestDecrypterWithNoVersionAsksForOneAmongSeveral(t *testing.T) {
	keys := standardKeys(t)
	server := testserver.Start(t, keys)
	client := newClient(t, server.Address, Config{KeyTTL: 1})
	decrypter := func(version uint32) *Decrypter {
		decrypter, err := client.Decrypter(t.Context(), "wrap", version)
		check(t, err)
		return decrypter
	}
	madeEarlier := decrypter(0)
	keys.Write(t, "wrap.v2.pem", testserver.KeyPEM(spareKey))
	keys.Write(t, "wrap.yaml", "{purpose: decrypt, paddings: [pkcs1v15], primary: 2}")
	server.Reload()
	eventually(t, "version 2 is the primary", func() bool { return decrypter(0).Version() == 2 })

	older, err := rsa.EncryptPKCS1v15(rand.Reader, publicKey(decryptionKey), []byte("secret"))
	check(t, err)
	for _, unversioned := range []*Decrypter{madeEarlier, decrypter(0)} {
		_, err = unversioned.Decrypt(nil, older, nil)
		expectError(t, err, codes.FailedPrecondition, ErrVersionRequired)
	}
	if plaintext, err := decrypter(1).Decrypt(nil, older, nil); string(plaintext) != "secret" {
		t.Errorf("got %q, with error %v", plaintext, err)
	}
}
