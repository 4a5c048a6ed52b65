package replicas

import (
	"fmt"
	"net"
	"net/netip"
	"regexp"
	"strconv"
	"strings"

	"google.golang.org/grpc"
	"google.golang.org/grpc/resolver"
	"google.golang.org/grpc/resolver/manual"
)

// A Target says where the replicas are.
type Target struct {
	// Local is set if every replica is on loopback or a Unix socket.
	Local bool

	uri  string
	list []resolver.Endpoint
}

// ParseTarget accepts HOST:PORT, several of them with commas between, unix:PATH, and gRPC's
// dns:///HOST:PORT, dns://RESOLVER/HOST:PORT, ipv4:LIST and ipv6:LIST.
func ParseTarget(text string) (Target, error) {
	if strings.HasPrefix(text, "unix:") || strings.HasPrefix(text, "unix-abstract:") {
		return Target{Local: true, uri: text}, nil
	}
	if rest, found := strings.CutPrefix(text, "dns://"); found {
		nameServer, address, _ := strings.Cut(rest, "/")
		host, err := hostOf(address)
		// Another resolver may give "localhost" any address.
		return Target{Local: nameServer == "" && isLoopback(host), uri: text}, err
	}
	text = listPrefix.ReplaceAllString(text, "$1")
	if !strings.Contains(text, ",") {
		return ParseTarget("dns:///" + text)
	}

	target := Target{Local: true, uri: listScheme + ":///replicas"}
	for address := range strings.SplitSeq(text, ",") {
		address = strings.TrimSpace(address)
		host, err := hostOf(address)
		if err != nil {
			return Target{}, err
		}
		target.Local = target.Local && isLoopback(host)
		target.list = append(target.list, resolver.Endpoint{
			Addresses: []resolver.Address{{Addr: address, ServerName: address}},
		})
	}
	return target, nil
}

const listScheme = "stampede-list"

// A host may be called ipv4, but then only a port follows.
var listPrefix = regexp.MustCompile(`^ipv[46]:(?:///)?(\d+\.|\[)`)

// newChannel gives each channel a resolver of its own, since a manual one serves only one.
func (t Target) newChannel(options []grpc.DialOption) (*grpc.ClientConn, error) {
	if t.list == nil {
		return grpc.NewClient(t.uri, options...)
	}
	list := manual.NewBuilderWithScheme(listScheme)
	list.InitialState(resolver.State{Endpoints: t.list})
	return grpc.NewClient(t.uri, append([]grpc.DialOption{grpc.WithResolvers(list)}, options...)...)
}

func hostOf(address string) (string, error) {
	host, port, splitErr := net.SplitHostPort(address)
	_, portErr := strconv.ParseUint(port, 10, 16)
	if splitErr != nil || portErr != nil || host == "" {
		return "", fmt.Errorf("the address %q is not HOST:PORT", address)
	}
	return host, nil
}

func isLoopback(host string) bool {
	address, err := netip.ParseAddr(host)
	return strings.EqualFold(host, "localhost") || err == nil && address.IsLoopback()
}
