package butane

import (
	"encoding/json"
	"errors"
	"io"
	"strings"

	"github.com/coreos/ignition/v2/config/v3_4/types"
)

// unpack reads a config from [Builder.Build] or [Builder.Pack]. Both give the
// same result, in which each source is the content itself and not a URL.
func unpack(ignition []byte) (types.Config, error) {
	var config types.Config
	if err := json.Unmarshal(ignition, &config); err != nil {
		return config, err
	}
	references := &config.Ignition.Config
	errs := []error{decode(&references.Replace)}
	for i := range references.Merge {
		errs = append(errs, decode(&references.Merge[i]))
	}
	for i := range config.Storage.Files {
		errs = append(errs, decode(&config.Storage.Files[i].Contents))
	}
	switch err := errors.Join(errs...); {
	case err != nil:
		return config, err
	case references.Replace.Source != nil:
		return unpack([]byte(*references.Replace.Source))
	case len(config.Storage.Files) == 0 && len(references.Merge) > 0 && references.Merge[0].Source != nil:
		// Only our part is packed.
		ours, err := unpack([]byte(*references.Merge[0].Source))
		config.Storage, config.Systemd, config.KernelArguments = ours.Storage, ours.Systemd, ours.KernelArguments
		references.Merge = append([]types.Resource(nil), references.Merge[1:]...)
		return config, err
	}
	return config, nil
}

func decode(r *types.Resource) error {
	if r.Source == nil || strings.HasPrefix(*r.Source, referencePrefix) {
		return nil
	}
	reader, err := openDataURL(*r.Source, valueOf(r.Compression))
	if err != nil {
		return err
	}
	content, err := io.ReadAll(reader)
	*r = types.Resource{Source: new(string(content))}
	return err
}
