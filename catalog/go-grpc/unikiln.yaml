description: A gRPC server on grpc-go, with the standard health service.
program: go-grpc
protocol: grpc
port: 50051
