// imagetar packs one layer as an image archive, without a Docker daemon.
package main

import (
	"flag"
	"log"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
)

func main() {
	layer := flag.String("layer", "", "tar file with the root file system")
	tag := flag.String("tag", "", "name and tag of the image")
	arch := flag.String("arch", "amd64", "architecture of the image")
	out := flag.String("out", "", "archive to write")
	flag.Parse()
	// The environment is the Dockerfile's, and the rest are the default command.
	config := v1.Config{Env: []string{"PATH=/bin", "LD_LIBRARY_PATH=/lib"}, Cmd: flag.Args()}
	if err := pack(*layer, *tag, *out, &v1.ConfigFile{OS: "linux", Architecture: *arch, RootFS: v1.RootFS{Type: "layers"}, Config: config}); err != nil {
		log.Fatal(err)
	}
}

func pack(layerFile, tagName, out string, config *v1.ConfigFile) error {
	tag, err := name.NewTag(tagName)
	if err != nil {
		return err
	}
	layer, err := tarball.LayerFromFile(layerFile, tarball.WithCompressedCaching)
	if err != nil {
		return err
	}
	image, err := mutate.ConfigFile(empty.Image, config)
	if err != nil {
		return err
	}
	if image, err = mutate.AppendLayers(image, layer); err != nil {
		return err
	}
	return tarball.WriteToFile(out, tag, image)
}
