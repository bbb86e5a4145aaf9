// Graphs: capturing a stream's work, and replaying it.
#include "simulator/api/entries.hpp"
#include "simulator/device/streams.hpp"

namespace cudrive::sim::driver {
namespace {

using Recording = std::shared_ptr<const std::vector<Node>>;

struct Graph : Resource {
  static constexpr const char* kKind = "graph";
  using Resource::Resource;

  Recording work;
};

struct ExecutableGraph : Resource {
  static constexpr const char* kKind = "executable graph";
  Recording work;
  std::map<const Stream*, std::shared_ptr<checks::Timeline>> branches;
  checks::Frontier last_launch;  // A graph's launches never overlap, on any streams.
};

// Work that was valid when it was captured can only fail because something it uses has gone.
void replay(ExecutableGraph& graph, const Stream& stream) {
  Context& context = *graph.context;
  graph.last_launch.join(stream.frontier());
  const checks::Frontier start = graph.last_launch;
  std::map<const Stream*, std::vector<checks::Frontier>> finished;
  try {
    for (const Node& node : *graph.work) {
      checks::Frontier frontier = start;
      for (const auto& [branch, count] : node.after) frontier.join(finished[branch][count - 1]);
      auto& timeline = graph.branches[node.stream];
      if (!timeline) {
        timeline = std::make_shared<checks::Timeline>();
        timeline->name = concat("branch ", graph.branches.size(), " of a graph");
      }
      checks::Operation::run(frontier, timeline, node.caller, node.work);
      graph.last_launch.join(frontier);
      finished[node.stream].push_back(std::move(frontier));
      if (context.fault != CUDA_SUCCESS) return;
    }
  } catch (const Refusal& refusal) {
    context.poison(CUDA_ERROR_ILLEGAL_ADDRESS, "while replaying a graph: " + refusal.reason);
  }
}

}  // namespace

void api::streamBeginCapture(CUstream handle, CUstreamCaptureMode mode) {
  Stream& stream = stream_of(handle);
  require(static_cast<unsigned>(mode) <= CU_STREAM_CAPTURE_MODE_RELAXED, "no such capture mode");
  if (stream.is_legacy) {
    refuse(CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED, "the default stream cannot be captured");
  }
  if (stream.capture) refuse(CUDA_ERROR_ILLEGAL_STATE, "the stream is already capturing");
  const auto capture = std::make_shared<Capture>();
  capture->origin = &stream;
  capture->mode = mode;
  stream.join(capture);
}

void api::streamEndCapture(CUstream handle, CUgraph* graph_handle) {
  const Stream& stream = stream_of(handle);
  pointee(graph_handle) = nullptr;
  const std::shared_ptr<Capture> capture = stream.capture;
  if (!capture) refuse(CUDA_ERROR_ILLEGAL_STATE, "the stream is not capturing");
  if (capture->origin != &stream) {
    capture->spoil(CUDA_ERROR_STREAM_CAPTURE_UNMATCHED,
                   "the capture was ended on a stream that did not begin it");
  }
  const bool joined = stream.awaited == capture->submitted;
  capture->end();
  if (capture->mode != CU_STREAM_CAPTURE_MODE_RELAXED &&
      capture->thread != std::this_thread::get_id()) {
    refuse(CUDA_ERROR_STREAM_CAPTURE_WRONG_THREAD, "another thread began the capture");
  }
  capture->check_valid();
  if (!joined) {
    refuse(CUDA_ERROR_STREAM_CAPTURE_UNJOINED,
           "the capturing stream never waited for the work of a stream that joined the capture");
  }
  const auto graph = std::make_shared<Graph>(*stream.context);
  graph->work = std::make_shared<std::vector<Node>>(std::move(capture->nodes));
  publish(graph_handle, graph);
}

void api::graphInstantiateWithFlags(CUgraphExec* handle, CUgraph graph, unsigned long long flags) {
  const auto executable = std::make_shared<ExecutableGraph>();
  require_flags(flags, CUDA_GRAPH_INSTANTIATE_FLAG_AUTO_FREE_ON_LAUNCH |
                           CUDA_GRAPH_INSTANTIATE_FLAG_USE_NODE_PRIORITY);
  executable->work = resource<Graph>(graph).work;
  publish(handle, executable);
}

void api::graphLaunch(CUgraphExec handle, CUstream stream_handle) {
  ExecutableGraph& graph = resource<ExecutableGraph>(handle);
  Stream& stream = stream_of(stream_handle);
  check_not_capturing(stream, "a graph was launched on a capturing stream");
  check_legacy_use(stream);
  replay(graph, stream);
  stream.follow(graph.last_launch);
}

void api::graphExecDestroy(CUgraphExec handle) { destroy<ExecutableGraph>(handle); }
void api::graphDestroy(CUgraph handle) { destroy<Graph>(handle); }

}  // namespace cudrive::sim::driver
