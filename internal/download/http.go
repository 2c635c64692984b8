package download

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"net/url"
	"os"
	"path"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/etcdgen/etcdgen/internal/problem"
)

const (
	// maxSmall bounds keys, signatures and indexes, and maxLarge the other files.
	maxSmall, maxLarge = 4 << 20, 8 << 30
	// stallTimeout is how long a server may send nothing.
	stallTimeout = time.Minute
	// maxFailures counts the attempts in a row that get no further than an earlier one.
	maxFailures      = 4
	progressInterval = 2 * time.Second
)

// firstPause doubles with each failure. Tests shorten it.
var firstPause = 500 * time.Millisecond

// A finalError is one that another attempt would only repeat.
type finalError struct{ cause, hint string }

func (e finalError) Error() string { return e.cause }

func getSmall(ctx context.Context, address string) ([]byte, error) {
	return fetcher{}.getSmall(ctx, address)
}

// A fetcher makes the requests. Without a transport it uses the default one.
type fetcher struct {
	transport http.RoundTripper
	logf      func(format string, args ...any)
}

func (f fetcher) getSmall(ctx context.Context, address string) (content []byte, err error) {
	err = retry(ctx, address, func() (int64, error) {
		return 0, f.get(ctx, address, 0, func(_ *http.Response, body io.Reader) (err error) {
			content, err = readSmall(body)
			return err
		})
	})
	return content, err
}

func readSmall(r io.Reader) ([]byte, error) {
	content, err := io.ReadAll(io.LimitReader(r, maxSmall+1))
	if len(content) > maxSmall {
		return nil, tooLarge(maxSmall)
	}
	return content, err
}

func tooLarge(limit uint64) error {
	return finalError{"it is larger than " + humanize.IBytes(limit), "check the mirror"}
}

func (c Client) getLarge(ctx context.Context, address, partial string) error {
	return fetcher{logf: c.Logf}.getLarge(ctx, address, path.Base(address), partial)
}

// getLarge adds to the file at partial what it lacks. It keeps what has arrived, unless it cannot be written.
func (f fetcher) getLarge(ctx context.Context, address, name, partial string) error {
	file, err := os.OpenFile(partial, os.O_WRONLY|os.O_CREATE, 0o644)
	if err != nil {
		return cannotWrite(partial, err)
	}
	t := &transfer{file: file, name: name, logf: f.logf}
	if t.have, err = file.Seek(0, io.SeekEnd); err == nil {
		err = retry(ctx, address, func() (int64, error) {
			err := f.get(ctx, address, t.have, t.receive)
			return t.have, err
		})
	}
	if err == nil {
		err = file.Sync()
	}
	if closeErr := file.Close(); err == nil {
		err = closeErr
	}
	_, unwritable := errors.AsType[*fs.PathError](err)
	// A full disk is left as it was found.
	if err != nil && (unwritable || t.have == 0 || t.have > maxLarge) {
		_ = os.Remove(partial)
	}
	if unwritable {
		return cannotWrite(partial, err)
	}
	return err
}

// A transfer writes one download to its file, and reports how far it is.
type transfer struct {
	file        *os.File
	name        string
	have, total int64
	logf        func(format string, args ...any)
	logged      time.Time
}

func (t *transfer) receive(response *http.Response, body io.Reader) error {
	switch response.StatusCode {
	case http.StatusRequestedRangeNotSatisfiable:
		return nil // all has arrived before, as the signature will show
	case http.StatusPartialContent:
		if !strings.HasPrefix(response.Header.Get("Content-Range"), fmt.Sprintf("bytes %d-", t.have)) {
			return errors.Join(errors.New("the server sent another part than was asked for"), t.restart())
		}
	default:
		if err := t.restart(); err != nil {
			return err
		}
	}
	if t.total = 0; response.ContentLength >= 0 {
		t.total = t.have + min(response.ContentLength, maxLarge+1)
	}
	if t.total > maxLarge {
		return tooLarge(maxLarge)
	}
	t.report()
	_, err := io.Copy(t, body)
	return err
}

func (t *transfer) restart() (err error) {
	if t.have, err = t.file.Seek(0, io.SeekStart); err != nil {
		return err
	}
	return t.file.Truncate(0)
}

func (t *transfer) Write(data []byte) (int, error) {
	n, err := t.file.Write(data)
	if t.have += int64(n); t.have > maxLarge {
		return n, tooLarge(maxLarge)
	}
	if time.Since(t.logged) >= progressInterval {
		t.report()
	}
	return n, err
}

func (t *transfer) report() {
	text := humanize.Bytes(uint64(t.have))
	if t.total > 0 {
		text = fmt.Sprintf("%s of %s (%d%%)", text, humanize.Bytes(uint64(t.total)), 100*t.have/t.total)
	}
	t.logf("%s: downloading, %s", t.name, text)
	t.logged = time.Now()
}

// retry repeats an attempt, which returns how many bytes there are now, for as long as it makes headway.
func retry(ctx context.Context, address string, attempt func() (int64, error)) error {
	var furthest int64
	for failures := 1; ; failures++ {
		reached, err := attempt()
		if _, unwritable := errors.AsType[*fs.PathError](err); err == nil || unwritable {
			return err
		}
		if ctx.Err() != nil {
			return ctx.Err()
		}
		if reached > furthest {
			furthest, failures = reached, 1
		}
		if final, ok := errors.AsType[finalError](err); ok {
			return problem.New("cannot download "+redacted(address)+": "+final.cause, final.hint)
		}
		if failures == maxFailures {
			return problem.New("cannot download "+redacted(address)+": "+cause(err),
				"check the network, and run this again: the download goes on where it stopped")
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(firstPause << (failures - 1)):
		}
	}
}

// cause leaves out the URL, which the message has already.
func cause(err error) string {
	if failed, ok := errors.AsType[*url.Error](err); ok {
		err = failed.Err
	}
	if errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, io.EOF) {
		return "the connection was cut before the end"
	}
	return err.Error()
}

// get asks for the bytes from offset on, and hands a good response to read.
func (f fetcher) get(ctx context.Context, address string, offset int64, read func(*http.Response, io.Reader) error) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	watchdog := time.AfterFunc(stallTimeout, func() { cancel(errors.New("the server has sent nothing for a minute")) })
	defer watchdog.Stop()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return finalError{cause(err), "check the mirror"}
	}
	// Otherwise Go unpacks a .gz file whose server calls that its encoding.
	request.Header.Set("Accept-Encoding", "identity")
	if offset > 0 {
		request.Header.Set("Range", fmt.Sprintf("bytes=%d-", offset))
	}
	response, err := (&http.Client{Transport: f.transport, CheckRedirect: checkRedirect}).Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	status := response.StatusCode
	answer := fmt.Sprint("the server answers ", status, " ", http.StatusText(status))
	switch {
	case status == http.StatusOK,
		offset > 0 && (status == http.StatusPartialContent || status == http.StatusRequestedRangeNotSatisfiable):
		return read(response, watched{response.Body, watchdog})
	case status >= http.StatusInternalServerError, status == http.StatusTooManyRequests:
		return errors.New(answer)
	}
	return finalError{answer, "check the release's version, and the mirror if you have named one"}
}

// checkRedirect keeps the signing keys, which nothing signs, from arriving over plain HTTP.
func checkRedirect(request *http.Request, via []*http.Request) error {
	switch {
	case via[0].URL.Scheme == "https" && request.URL.Scheme != "https":
		return finalError{"it redirects from https to " + request.URL.Scheme, "use another mirror"}
	case len(via) >= 10:
		return finalError{"it redirects without end", "use another mirror"}
	}
	return nil
}

// watched resets a timer whenever it has read.
type watched struct {
	io.Reader
	timer *time.Timer
}

func (w watched) Read(buffer []byte) (int, error) {
	defer w.timer.Reset(stallTimeout)
	return w.Reader.Read(buffer)
}

// redacted is address without the login that a mirror's may have.
func redacted(address string) string {
	u, err := url.Parse(address)
	if err != nil || u.User == nil {
		return address
	}
	u.User = nil
	return u.String()
}
