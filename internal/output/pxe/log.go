package pxe

import (
	"fmt"
	"net/http"
	"time"
)

// A reply remembers what the log is to say of a request.
type reply struct {
	http.ResponseWriter
	status int
	// note holds nothing that the client chose freely.
	note string
	// quiet is for a request that only repeats an earlier one.
	quiet bool
}

func (r *reply) WriteHeader(status int) {
	r.status = status
	r.ResponseWriter.WriteHeader(status)
}

func (r *reply) Write(data []byte) (int, error) {
	// A closed connection fails in the write below.
	_ = http.NewResponseController(r.ResponseWriter).SetWriteDeadline(time.Now().Add(clientTimeout))
	return r.ResponseWriter.Write(data)
}

// refuse gives the client and the log the same reason.
func (r *reply) refuse(status int, format string, args ...any) {
	r.note = fmt.Sprintf(format, args...)
	http.Error(r, r.note, status)
}

func (s *Server) logged(handle func(*reply, *http.Request)) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		r := &reply{ResponseWriter: w, status: http.StatusOK}
		handle(r, request)
		if !r.quiet {
			s.log.Printf("%s %+.200q %d %s", request.RemoteAddr, request.Method+" "+request.RequestURI, r.status, r.note)
		}
	})
}
