// Manual times are the same on every machine; the processor's are not.
#include <benchmark/benchmark.h>

#include <cstdio>

static void Spend(benchmark::State& state, double seconds) {
  for (auto _ : state) {
    for (int turn = 0; turn < 200; turn++) benchmark::DoNotOptimize(turn);
    state.SetIterationTime(seconds);
  }
}

static void BM_Copy(benchmark::State& state) {
  Spend(state, state.range(0) * 1e-6);
  state.SetBytesProcessed(state.iterations() * 5000000);
  state.SetItemsProcessed(state.iterations() * 7000);
  state.SetComplexityN(state.range(0));
}
BENCHMARK(BM_Copy)->Arg(250)->Arg(500)->UseManualTime()->Complexity()->Unit(benchmark::kMicrosecond);

template <class A, class B>
static void BM_Cast(benchmark::State& state) {
  std::puts("loading 12 ns of data");
  Spend(state, 0.004);
  state.counters["flops"] = benchmark::Counter(8e6, benchmark::Counter::kIsIterationInvariantRate);
  state.counters["per_row"] = benchmark::Counter(100, benchmark::Counter::kIsIterationInvariantRate | benchmark::Counter::kInvert);
  state.counters["size"] = 4096;
  state.SetLabel("a label");
}
BENCHMARK_TEMPLATE(BM_Cast, unsigned int, float)->UseManualTime();

static void BM_mean(benchmark::State& state) {
  for (auto _ : state) benchmark::DoNotOptimize(state.iterations());
}
BENCHMARK(BM_mean);

static void BM_Broken(benchmark::State& state) { state.SkipWithError("no device"); }
BENCHMARK(BM_Broken);

BENCHMARK_MAIN();
