package butane

import (
	"path/filepath"
	"reflect"

	base "github.com/coreos/butane/base/v0_5"
	"github.com/coreos/butane/config/common"
	fcos "github.com/coreos/butane/config/fcos/v1_5"
	flatcar "github.com/coreos/butane/config/flatcar/v1_1"
	"github.com/coreos/ignition/v2/config/v3_4/types"
	ignvalidate "github.com/coreos/ignition/v2/config/validate"
	vpath "github.com/coreos/vcontext/path"
	"github.com/coreos/vcontext/report"
	"github.com/coreos/vcontext/tree"
	"github.com/coreos/vcontext/validate"
	vyaml "github.com/coreos/vcontext/yaml"
	"gopkg.in/yaml.v3"

	"github.com/etcdgen/etcdgen/internal/leakguard"
)

type document interface {
	ToIgn3_4(common.TranslateOptions) (types.Config, report.Report, error)
}

// translate has Butane do all but read the local files, which are beside the file. Butane
// would hold a dozen copies of each. The remarks say more than the error, if there are any.
func (s *Snippet) translate(variant Variant, text []byte, guard *leakguard.Guard) (remarks report.Report, err error) {
	var (
		onFCOS    fcos.Config
		onFlatcar flatcar.Config
		newer     newerFields
	)
	doc, shared := document(&onFCOS), &onFCOS.Config
	if variant == Flatcar {
		doc, shared = &onFlatcar, &onFlatcar.Config
	}
	if err := yaml.Unmarshal(text, doc); err != nil {
		return remarks, err
	}
	if err := yaml.Unmarshal(text, &newer); err != nil {
		return remarks, err
	}
	positions, err := vyaml.UnmarshalToContext(text)
	if err != nil {
		return remarks, err
	}
	remarks = newer.explain(unusedKeys(doc, positions), unusedKeys(&newer, positions))
	if variant == FCOS {
		remarks.Merge(newer.lowerBootDevice(&onFCOS))
	}

	files := localFiles{dir: filepath.Dir(s.file), config: shared, guard: guard, paths: []string{s.file}}
	files.measureAll(newer.Storage.Trees)
	s.children, s.Size = files.unpack()
	if s.Sources = files.paths; !files.remarks.IsFatal() {
		s.locals = files.load()
		s.config, files.remarks, err = doc.ToIgn3_4(common.TranslateOptions{FilesDir: files.dir})
		newer.setRootDevice(&s.config)
	}
	remarks.Merge(files.blameTrees(files.remarks))
	remarks.Correlate(positions)
	return remarks, err
}

func unusedKeys(value any, positions tree.Node) report.Report {
	return validate.ValidateCustom(value, "yaml", func(v reflect.Value, at vpath.ContextPath) report.Report {
		return ignvalidate.ValidateUnusedKeys(v, at, positions)
	})
}

func field(steps ...any) vpath.ContextPath { return vpath.New("yaml", steps...) }

// resources calls visit for each place at which a config can name content.
func resources(c *base.Config, visit func(r *base.Resource, at vpath.ContextPath)) {
	each := func(list []base.Resource, steps ...any) {
		for i := range list {
			visit(&list[i], field(steps...).Append(i).Copy())
		}
	}
	each(c.Ignition.Config.Merge, "ignition", "config", "merge")
	visit(&c.Ignition.Config.Replace, field("ignition", "config", "replace"))
	each(c.Ignition.Security.TLS.CertificateAuthorities, "ignition", "security", "tls", "certificate_authorities")
	for i := range c.Storage.Files {
		visit(&c.Storage.Files[i].Contents, field("storage", "files", i, "contents"))
		each(c.Storage.Files[i].Append, "storage", "files", i, "append")
	}
	for i := range c.Storage.Luks {
		visit(&c.Storage.Luks[i].KeyFile, field("storage", "luks", i, "key_file"))
	}
}
