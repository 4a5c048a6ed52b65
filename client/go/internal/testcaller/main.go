// Testcaller is the Go caller of deploy/tests/test_proxies.py, which gives its contract.
package main

import (
	"context"
	"crypto"
	"fmt"
	"io"
	"log"
	"os"
	"strconv"
	"strings"
	"time"

	"stampede.example/stampede"
)

func must[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}

func main() {
	log.SetFlags(0)
	server, authority, tokenFile, seconds := os.Args[1], os.Args[2], os.Args[3], os.Args[4]
	client := must(stampede.New(server, stampede.Config{
		TLS:       &stampede.TLS{CAFile: authority},
		TokenFile: tokenFile,
		Timeout:   time.Duration(must(strconv.Atoi(seconds))) * time.Second,
	}))
	defer client.Close()

	var requests []stampede.SignRequest
	for message := range strings.FieldsSeq(string(must(io.ReadAll(os.Stdin)))) {
		requests = append(requests, stampede.SignRequest{
			Key: "jwt", Padding: stampede.PKCS1v15, Hash: crypto.SHA256, Message: []byte(message),
		})
	}
	for _, result := range client.SignMany(context.Background(), requests) {
		fmt.Printf("%x\n", must(result.Bytes, result.Err))
	}
}
