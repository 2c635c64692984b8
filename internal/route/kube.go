package route

import (
	"context"

	"github.com/etcdgen/etcdgen/internal/spec"
)

var openKube func(context.Context, *spec.Cluster) (Dialer, error)

func insideKubernetes() bool { return false }
