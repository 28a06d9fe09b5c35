//! Projects that are built by their own files, with the stand-in for CUDA.

use super::*;

#[test]
#[ignore = "needs nvcc and make; run scripts/test"]
fn a_makefile_for_nvcc_builds_a_static_guest() {
    let rules = "square: kernel.o main.o\n\t$(NVCC) -cudart shared -o $@ $^ -lcuda\n\
                 %.o: %.cu\n\t$(NVCC) -ccbin g++ -m64 -gencode arch=compute_35,code=sm_35 -c $<\n";
    let project = Project::with(&[("Makefile", rules), ("kernel.cu", KERNEL), ("main.cu", MAIN)]);
    project.shell("M2S_CUDA_HOME=$CUDA_HOME make NVCC='m2s-rs cc'").success();
    assert_eq!(project.output_of("square"), "49\n");
    assert!(project.is_static("square"));
}

#[test]
#[ignore = "needs nvcc; run scripts/test"]
fn what_gxx_links_against_lib64_runs_and_natively_says_how() {
    let text = r#"#include <cuda.h>
        #include <nvToolsExt.h>
        #include <stdio.h>
        extern "C" int square(int);
        int main() { printf("%d %d %d\n", nvtxRangePushA("main"), cuInit(0), square(7)); }"#;
    let project = Project::with(&[("kernel.cu", KERNEL), ("main.cpp", text)]);
    let link = "g++ main.o kernel.o -L$CUDA_HOME/lib64 -L$CUDA_HOME/lib64/stubs";
    let script = format!(
        "$CUDA_HOME/bin/nvcc -arch=sm_20 -c kernel.cu; g++ -I$CUDA_HOME/include -c main.cpp
        {link} -o shared -lcudart -lcuda -lnvToolsExt; {link} -o static -static -lcudart_static -lcuda -lnvToolsExt"
    );
    project.shell(&script).success();
    for program in ["shared", "static"] {
        assert_eq!(project.output_of(program), "0 0 49\n");
        finish(&mut Command::new(project.path(program))).expect_status(1).stderr_has("m2s-rs run");
    }
    let symbols = project.shell("nm -D shared").success().stdout;
    for symbol in ["cudaMalloc@libcudart.so.11.0\n", "nvtxRangePushA@libnvToolsExt.so.1\n", "cuInit\n"] {
        assert!(symbols.contains(symbol), "{symbols}");
    }
    assert!(cuda_home().join("nvvm/lib64/libnvvm.so.4").is_file());
}

#[test]
#[ignore = "needs nvcc; run scripts/test"]
fn a_configure_scripts_trial_program_finds_the_simulated_gpu() {
    let project = Project::with(&[("conftest.cu", &format!("{KERNEL}{MAIN}"))]);
    let script = "nvcc -c conftest.cu; nvcc -o own conftest.o; ./own || echo native
        touch confdefs.h; nvcc -o conftest conftest.o; ./conftest";
    assert_eq!(project.shell(script).success().stdout, "native\n49\n");
}

#[test]
#[ignore = "needs nvcc and zlib; run scripts/test"]
fn the_pinned_gxx_can_build_the_host_code_too() {
    let main =
        format!("#if !defined __AVX2__ || defined __ADX__ || __GNUC__ != 11\n#error another compiler\n#endif\n{MAIN}");
    let project = Project::with(&[("kernel.cu", KERNEL), ("main.cpp", &main)]);
    let script = "PATH=$CUDA_HOME/host/bin:$PATH; nvcc -c kernel.cu; g++ -march=native -c main.cpp
        g++ -o pinned main.o kernel.o -L$CUDA_HOME/lib64 -lcudart
        g++ -o with_zlib main.o kernel.o -L$CUDA_HOME/lib64 -lcudart -lz; echo __GNUC__ | gcc -E -P -";
    assert_eq!(project.shell(script).success().stdout, "11\n");
    assert_eq!(["pinned", "with_zlib"].map(|program| project.output_of(program)), ["49\n"; 2]);
}

/// Builds a CMake project in a folder whose name has a space, and has CTest run its program under the simulator.
fn passes_ctest(commands: &str, generator: &str) -> Project {
    let list = format!(
        "cmake_minimum_required(VERSION 3.18)\n{commands}\nenable_testing()\nadd_test(NAME square COMMAND square)\n\
         set_tests_properties(square PROPERTIES PASS_REGULAR_EXPRESSION 49)\n"
    );
    let caller = format!("__device__ int times(int, int);\n{}", KERNEL.replace("*p *= *p", "*p = times(*p, *p)"));
    let project = Project::with(&[
        ("my src/CMakeLists.txt", &list),
        ("my src/kernel.cu", KERNEL),
        ("my src/main.cpp", &format!("#include <cuda_runtime.h>\n{MAIN}")),
        ("my src/caller.cu", &format!("{caller}{MAIN}")),
        ("my src/times.cu", "__device__ int times(int a, int b) { return a * b; }"),
    ]);
    let script = format!(
        "cmake -G '{generator}' -S 'my src' -B build '-DCMAKE_CROSSCOMPILING_EMULATOR=m2s-rs;run'
        cmake --build build; cd build; ctest --output-on-failure"
    );
    project.shell(&script).success();
    project
}

#[test]
#[ignore = "needs nvcc, CMake and Ninja; run scripts/test"]
fn cmakes_cuda_language_finds_the_native_gpu_and_compiles_separately() {
    let commands =
        "set(CMAKE_CUDA_ARCHITECTURES native)\nproject(square CUDA)\nset(CMAKE_CUDA_SEPARABLE_COMPILATION ON)
        add_library(times STATIC times.cu)\nadd_executable(square caller.cu)\ntarget_link_libraries(square times)";
    assert!(passes_ctest(commands, "Ninja").is_static("build/square"));
}

#[test]
#[ignore = "needs nvcc and CMake; run scripts/test"]
fn cmake_finds_the_toolkit_for_host_code() {
    let commands = "project(square CXX)\nfind_package(CUDAToolkit 11.8 REQUIRED)\nenable_language(CUDA)
        find_package(Thrust REQUIRED CONFIG)
        add_library(kernel SHARED kernel.cu)\nset_target_properties(kernel PROPERTIES CUDA_ARCHITECTURES \"70;86\")
        add_executable(square main.cpp)
        target_link_libraries(square kernel CUDA::cudart CUDA::cuda_driver CUDA::nvToolsExt)";
    passes_ctest(commands, "Unix Makefiles");
}

#[test]
#[ignore = "needs nvcc and CMake; run scripts/test"]
fn cmakes_older_module_builds_too() {
    let commands = "project(square)\nfind_package(CUDA REQUIRED)\nset(CUDA_SEPARABLE_COMPILATION ON)
        set(CUDA_NVCC_FLAGS -arch=sm_52)\ncuda_add_executable(square caller.cu times.cu)";
    passes_ctest(commands, "Unix Makefiles");
}
