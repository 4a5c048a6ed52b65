#include "server/app/engines.h"
#include "server/app/program.h"

int main(int argc, char** argv) { return stampede::RunProgram(argc, argv, stampede::OpenCudaGpus); }
