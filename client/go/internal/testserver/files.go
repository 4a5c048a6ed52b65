package testserver

import (
	"cmp"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/pem"
	"net"
	"os"
	"path/filepath"
	"sync"
	"testing"
	"time"
)

// A Folder is a temporary directory.
type Folder string

// NewFolder holds the files, given by name.
func NewFolder(t testing.TB, files map[string]string) Folder {
	folder := Folder(t.TempDir())
	for name, contents := range files {
		folder.Write(t, name, contents)
	}
	return folder
}

// Path returns that of a file in the folder.
func (f Folder) Path(name string) string { return filepath.Join(string(f), name) }

// Write replaces a file atomically.
func (f Folder) Write(t testing.TB, name, contents string) {
	t.Helper()
	Check(t, os.WriteFile(f.Path(".new"), []byte(contents), 0o600))
	Check(t, os.Rename(f.Path(".new"), f.Path(name)))
}

// Remove deletes files.
func (f Folder) Remove(t testing.TB, names ...string) {
	t.Helper()
	for _, name := range names {
		Check(t, os.Remove(f.Path(name)))
	}
}

var (
	keysMu sync.Mutex
	keys   = map[int]*rsa.PrivateKey{}
)

// Key returns an RSA-2048 key, the same for the same number throughout the process.
func Key(number int) *rsa.PrivateKey {
	keysMu.Lock()
	defer keysMu.Unlock()
	if keys[number] == nil {
		key, err := rsa.GenerateKey(rand.Reader, 2048)
		if err != nil {
			panic(err)
		}
		keys[number] = key
	}
	return keys[number]
}

// KeyPEM returns Key(number) as a file's contents.
func KeyPEM(number int) string {
	return encodePEM("RSA PRIVATE KEY", x509.MarshalPKCS1PrivateKey(Key(number)))
}

func encodePEM(kind string, der []byte) string {
	return string(pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der}))
}

// An Authority issues certificates into a folder, where its own is ca.crt.
type Authority struct {
	Folder
	certificate *x509.Certificate
	key         *ecdsa.PrivateKey
}

// NewAuthority makes a root of its own.
func NewAuthority(t testing.TB) *Authority {
	a := &Authority{Folder: NewFolder(t, nil)}
	a.certificate, a.key = a.write(t, "ca", &x509.Certificate{
		IsCA: true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign,
	})
	return a
}

// Issue writes FILE.crt and FILE.key, for a DNS name and 127.0.0.1.
func (a *Authority) Issue(t testing.TB, file, dnsName string) {
	a.IssueLike(t, file, x509.Certificate{DNSNames: []string{dnsName}, IPAddresses: []net.IP{{127, 0, 0, 1}}})
}

// IssueLike writes FILE.crt and FILE.key. The dates default to an hour before and after now.
func (a *Authority) IssueLike(t testing.TB, file string, template x509.Certificate) {
	a.write(t, file, &template)
}

func (a *Authority) write(t testing.TB, file string, template *x509.Certificate) (*x509.Certificate, *ecdsa.PrivateKey) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	Check(t, err)
	template.Subject.CommonName = file
	template.NotBefore = cmp.Or(template.NotBefore, time.Now().Add(-time.Hour))
	template.NotAfter = cmp.Or(template.NotAfter, time.Now().Add(time.Hour))
	issuer, issuerKey := a.certificate, a.key
	if issuer == nil {
		issuer, issuerKey = template, key
	}
	der, err := x509.CreateCertificate(rand.Reader, template, issuer, key.Public(), issuerKey)
	Check(t, err)
	keyDER, err := x509.MarshalPKCS8PrivateKey(key)
	Check(t, err)
	a.Write(t, file+".crt", encodePEM("CERTIFICATE", der))
	a.Write(t, file+".key", encodePEM("PRIVATE KEY", keyDER))
	certificate, err := x509.ParseCertificate(der)
	Check(t, err)
	return certificate, key
}
