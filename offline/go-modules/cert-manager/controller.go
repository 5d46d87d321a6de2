package main

import (
	"context"
	"net"
	"net/http"
	"os"
	"time"

	"github.com/cert-manager/cert-manager/pkg/controller"
	_ "github.com/cert-manager/cert-manager/pkg/controller/certificaterequests/approver"
	_ "github.com/cert-manager/cert-manager/pkg/controller/certificaterequests/ca"
	_ "github.com/cert-manager/cert-manager/pkg/controller/certificaterequests/selfsigned"
	_ "github.com/cert-manager/cert-manager/pkg/controller/certificates/issuing"
	_ "github.com/cert-manager/cert-manager/pkg/controller/certificates/keymanager"
	_ "github.com/cert-manager/cert-manager/pkg/controller/certificates/readiness"
	_ "github.com/cert-manager/cert-manager/pkg/controller/certificates/requestmanager"
	_ "github.com/cert-manager/cert-manager/pkg/controller/certificates/trigger"
	_ "github.com/cert-manager/cert-manager/pkg/controller/clusterissuers"
	_ "github.com/cert-manager/cert-manager/pkg/controller/issuers"
	_ "github.com/cert-manager/cert-manager/pkg/issuer/ca"
	_ "github.com/cert-manager/cert-manager/pkg/issuer/selfsigned"
	"github.com/spf13/pflag"
)

// The chart's ports.
const (
	metricsAddress  = ":9402"
	livenessAddress = ":9403"
)

func runController(ctx context.Context, flags *pflag.FlagSet) {
	var settings controller.ContextOptions
	settings.CertificateRequestMinimumBackoffDuration = time.Hour
	settings.CertificateRequestMaximumBackoffDuration = 32 * time.Hour
	flags.StringVar(&settings.ClusterResourceNamespace, "cluster-resource-namespace", "", "")
	flags.ParseErrorsAllowlist.UnknownFlags = true
	check(flags.Parse(os.Args[2:]))

	factory := must(controller.NewContextFactory(ctx, settings))
	for _, construct := range controller.Known() {
		loop := must(construct(factory))
		go func() { check(loop.Run(2, ctx)) }()
	}
	shared := must(factory.Build())
	shared.SharedInformerFactory.Start(ctx.Done())
	shared.KubeSharedInformerFactory.Start(ctx.Done())

	listener := must(net.Listen("tcp", metricsAddress))
	go func() { check(shared.Metrics.NewServer(listener).Serve(listener)) }()
	alive := http.HandlerFunc(func(http.ResponseWriter, *http.Request) {})
	go func() { check(http.ListenAndServe(livenessAddress, alive)) }()
	<-ctx.Done()
}
