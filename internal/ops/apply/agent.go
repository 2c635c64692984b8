package apply

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/etcdgen/etcdgen/internal/agentbuild"
	"github.com/etcdgen/etcdgen/internal/member"
	"github.com/etcdgen/etcdgen/internal/ops/fleet"
	"github.com/etcdgen/etcdgen/internal/planner"
	"github.com/etcdgen/etcdgen/internal/problem"
	"github.com/etcdgen/etcdgen/internal/spec"
)

// agentStartTime is how long an agent may take to answer.
const agentStartTime = time.Minute

// An agentUpload is what a member needs in place of its own program and credentials. Each is zero if it has that already.
type agentUpload struct {
	program     agentbuild.Program
	credentials string
}

// inspectAgents finds out which members need another program, or other credentials.
func inspectAgents(ctx context.Context, f *fleet.Fleet, nodes planner.Nodes, version string) (map[string]*agentUpload, error) {
	if f.Cluster.Agent == nil {
		return nil, nil
	}
	finder, uploads := agentbuild.NewFinder(version), map[string]*agentUpload{}
	for _, n := range nodes {
		uploads[n.Name] = &agentUpload{}
	}
	return uploads, fleet.Each(f.Machines.Reached(), func(m *fleet.Machine) error {
		arch, err := m.Session.Architecture(ctx)
		if err != nil {
			return err
		}
		installed, err := m.Session.AgentDigest(ctx)
		if err != nil {
			return err
		}
		found, _, err := m.Session.Find(ctx, nil, []string{member.AgentCredentials}, nil)
		upload := uploads[m.Name]
		program, missing := finder.Find(ctx, arch, f.Progress.Logf)
		if missing == nil && installed != program.SHA256 {
			upload.program = program
		}
		if missing == nil {
			upload.credentials, missing = newCredentials(f.Cluster, found[member.AgentCredentials].SHA256)
		}
		nodes.Named(m.Name).Agent = planner.AgentChange{
			NewProgram: upload.program.Path != "", NewCredentials: upload.credentials != "", Err: missing,
		}
		if f.Cluster.UploadsBackups() && m.State.Agent.Running {
			nodes.Named(m.Name).Uploads = m.Session.UploadStatus(ctx, f.Cluster.Agent.MetricsPort)
		}
		return err
	})
}

// newCredentials is empty if the member has the file's, or has any while this checkout lacks the file.
func newCredentials(c *spec.Cluster, haveSHA256 string) (string, error) {
	if !c.AgentSettings().Backups.NeedsCredentials() {
		return "", nil
	}
	keys, err := c.StoreCredentials()
	switch {
	case errors.Is(err, spec.ErrNoCredentialsFile) && haveSHA256 != "":
		return "", nil
	case errors.Is(err, spec.ErrNoCredentialsFile):
		return "", problem.New("it has no credentials for the backups' store, and "+err.Error(), spec.CredentialsHint)
	case err != nil || member.Hash(keys.File()) == haveSHA256:
		return "", err
	}
	return keys.File(), nil
}

func (m machine) installAgent(ctx context.Context, upload *agentUpload) error {
	if err := upload.program.CheckUnchanged(); err != nil {
		return err
	}
	if err := m.Session.InstallAgent(ctx, upload.program.Path, m.node.Cluster.AgentSettings(), upload.credentials); err != nil {
		return fmt.Errorf("cannot install the agent: %w", err)
	}
	return nil
}

func (m machine) awaitAgent(ctx context.Context) error {
	err := m.fleet.Progress.WaitAtMost(ctx, agentStartTime, func() error {
		return m.Session.AgentAnswers(ctx, m.node.Cluster.Agent.MetricsPort)
	})
	if err != nil {
		return problem.New("its agent does not answer, and etcd goes on without it: "+err.Error(),
			"see `journalctl -u etcd-agent` on it")
	}
	return nil
}
