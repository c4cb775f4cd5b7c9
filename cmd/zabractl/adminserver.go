package main

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"path"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/zabra/zabra/client"
)

// adminServer is the HTTP port of one member, or of whichever of several serves.
type adminServer struct {
	app    *app
	url    string
	chosen *adminServer // of several
}

func (s *adminServer) bind(cmd *cobra.Command) *cobra.Command {
	cmd.Flags().StringVar(&s.url, "admin", "", "a member's admin port, as `[https://]host:port[/commands]`, or several with commas between; by default 8080 on the first of --server")
	return cmd
}

// serverPath adds the chroot, of which the admin port knows nothing.
func (s *settings) serverPath(node string) string {
	_, chroot, _ := strings.Cut(s.server, "/")
	return path.Join("/", strings.TrimSpace(chroot), node)
}

func (s *adminServer) commandURL(command string) string {
	base := strings.TrimSuffix(s.url, "/")
	if base == "" {
		host, _, _ := net.SplitHostPort(append(s.app.settings.addresses(), "localhost:0")[0])
		base = net.JoinHostPort(host, "8080")
	}
	if !strings.Contains(base, "://") {
		base = "http://" + base
	}
	if strings.Count(base, "/") == 2 {
		base += "/commands"
	}
	return base + "/" + command
}

// call runs a command that streams, or whose answer is of no interest. The caller closes the body.
func (s *adminServer) call(ctx context.Context, method, command string) (io.ReadCloser, error) {
	response, err := s.send(ctx, method, command)
	if err != nil {
		return nil, err
	}
	if _, err := readAnswer(response); err != nil {
		_ = response.Body.Close()
		return nil, err
	}
	return response.Body, nil
}

// report runs a command, and decodes its answer.
func (s *adminServer) report(ctx context.Context, method, command string, query url.Values, into any) error {
	const patience = 20 * time.Second // The server has less with its peers.
	member, err := s.choose(ctx)
	if err != nil {
		return err
	}
	return member.reportWithin(ctx, patience, method, command, query, into)
}

func (s *adminServer) reportWithin(ctx context.Context, patience time.Duration, method, command string, query url.Values, into any) error {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	response, err := s.send(ctx, method, command+"?"+query.Encode())
	if errors.Is(err, context.DeadlineExceeded) && ctx.Err() != nil {
		return fmt.Errorf("%w: the admin port has been silent for %v at %s; try another member's", client.ErrNoServer, patience, s.commandURL(command))
	} else if err != nil {
		return err
	}
	return decodeAnswer(response, into)
}

// decodeAnswer closes the body.
func decodeAnswer(response *http.Response, into any) error {
	defer response.Body.Close()
	answer, err := readAnswer(response)
	if err == nil && json.Unmarshal(answer, into) != nil {
		return fmt.Errorf("%s is not Zabra's admin port; see --admin", response.Request.URL.Host)
	}
	return err
}

// send presents the first of --auth, or else our address.
func (s *adminServer) send(ctx context.Context, method, command string) (*http.Response, error) {
	return s.sendBody(ctx, method, command, nil)
}

func (s *adminServer) sendBody(ctx context.Context, method, command string, body io.Reader) (*http.Response, error) {
	options := &client.Options{}
	if err := s.app.settings.apply(options); err != nil {
		return nil, err
	}
	member, err := s.choose(ctx)
	if err != nil {
		return nil, err
	}
	request, err := http.NewRequestWithContext(ctx, method, member.commandURL(command), body)
	if err != nil {
		return nil, usagef("--admin: %w", err)
	}
	credential := append(options.Credentials, client.Credential{Scheme: "ip"})[0]
	request.Header.Set("Authorization", credential.Scheme+" "+credential.Secret)

	transport := &http.Transport{DialContext: (&net.Dialer{Timeout: s.app.settings.connectTimeout}).DialContext, DisableKeepAlives: true}
	if options.Dial != nil {
		transport.DialTLSContext = dialerOf(options)
	}
	response, err := transport.RoundTrip(request)
	if err != nil {
		return nil, cmp.Or(ctx.Err(), fmt.Errorf("%w at the admin port %s: %w", client.ErrNoServer, request.URL.Host, err))
	}
	return response, nil
}

// readAnswer reads the body if it is JSON, since the AdminServer sends some errors with status 200.
func readAnswer(response *http.Response) (answer json.RawMessage, err error) {
	const longest = 64 << 20
	var result struct{ Error string }
	if strings.HasPrefix(response.Header.Get("Content-Type"), "application/json") {
		if err = json.NewDecoder(io.LimitReader(response.Body, longest)).Decode(&answer); err == nil {
			err = json.Unmarshal(answer, &result)
		}
		if err != nil {
			return nil, fmt.Errorf("the admin port's answer is malformed: %w", err)
		}
	}
	switch asked := response.Request.URL; {
	case response.StatusCode == http.StatusUnauthorized, response.StatusCode == http.StatusForbidden:
		return nil, fmt.Errorf("%w: %s; see --auth", client.ErrNoAuth, result.Error)
	case response.StatusCode == http.StatusBadRequest && result.Error != "":
		return nil, usagef("%s", result.Error)
	case response.StatusCode == http.StatusBadRequest && asked.Scheme == "http":
		return nil, fmt.Errorf("http://%s%s: %s; if that port takes only HTTPS, give --admin https://%[1]s", asked.Host, asked.Path, response.Status)
	case response.StatusCode != http.StatusOK, result.Error != "":
		return nil, fmt.Errorf("%s://%s%s: %s", asked.Scheme, asked.Host, asked.Path, cmp.Or(result.Error, response.Status))
	}
	return answer, nil
}
