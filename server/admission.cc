#include "server/admission.h"

#include <optional>

#include "server/errors.h"
#include "server/tally.h"
#include "server/wire.h"

namespace stampede {
namespace {

void RecordShedItems(Purpose purpose, int items, Metrics& metrics) {
  Tally tally;
  tally.Add(std::nullopt, reason::kQueueFull.code, items);
  metrics.RecordItems(purpose, tally);
}

void RecordShedUnread(CallerId caller, Purpose purpose, int likely_items, const Backend& backend) {
  RecordShedItems(purpose, likely_items, backend.metrics);
  backend.metrics.RecordRefusal(Admission::kQueueFull, likely_items);
  backend.metrics.RecordUnreadBatch();
  backend.dispatcher.NoteFlood(caller);
}

}  // namespace

absl::StatusOr<std::shared_ptr<const Grants>> Authenticate(Exchange& exchange,
                                                           const Backend& backend) {
  auto grants = backend.gate.Authenticate(exchange.context(), exchange.method_name());
  if (grants.ok()) exchange.Identify((*grants)->identity());
  return grants;
}

absl::Status ShedUnread(const Exchange& exchange, Purpose purpose, const Backend& backend) {
  // The queue and its reserve could never hold more.
  const int64_t most_arriving = int64_t{2} * backend.max_queue_items();
  if (const auto pile_up = backend.floods.PileUpForecastOf(exchange.caller());
      pile_up && pile_up->room_needed > most_arriving && backend.dispatcher.accepting()) {
    RecordShedUnread(exchange.caller(), purpose, pile_up->items, backend);
    return Error(reason::kQueueFull,
                 "too many of the caller's batches are waiting to be read; back off and try again");
  }

  const std::optional<FloodWatch::Forecast> forecast = backend.floods.ForecastOf(exchange.caller());
  if (!forecast) return absl::OkStatus();
  const bool fits = exchange.MayFit(backend.bytes);
  if (fits && !backend.dispatcher.PlainlyFull(exchange.caller(), forecast->room_needed)) {
    return absl::OkStatus();
  }
  RecordShedUnread(exchange.caller(), purpose, forecast->items, backend);
  return fits ? ErrorFor(Admission::kQueueFull) : TooManyBytes();
}

void SamplePileUp(const Exchange& exchange, const Backend& backend) {
  if (!backend.floods.HasPileUp(exchange.caller())) return;
  backend.floods.RecordPiledUp(exchange.caller(), CountBatch(exchange.request()));
}

absl::Status ShedUndecoded(const Exchange& exchange, Shape shape, Purpose purpose,
                           const Backend& backend) {
  const bool fits = exchange.MayFit(backend.bytes);
  if (fits && !backend.dispatcher.crowded()) return absl::OkStatus();
  const int items = shape == Shape::kSingle ? 1 : CountBatch(exchange.request());
  if (fits && !backend.dispatcher.PlainlyFull(exchange.caller(), items)) return absl::OkStatus();

  RecordShedItems(purpose, items, backend.metrics);
  RecordRefusal(exchange, shape, Admission::kQueueFull, items, backend);
  return fits ? ErrorFor(Admission::kQueueFull) : TooManyBytes();
}

void RecordRefusal(const Exchange& exchange, Shape shape, Admission refusal, int items,
                   const Backend& backend) {
  backend.metrics.RecordRefusal(refusal, items);
  if (shape == Shape::kBatch && refusal == Admission::kQueueFull) {
    backend.floods.RecordRefusal(exchange.caller(), items, exchange.request().size());
  }
}

absl::Status ErrorFor(Admission refusal) {
  if (refusal == Admission::kQueueFull) {
    return Error(reason::kQueueFull,
                 "the queue, or the caller's share of it, is full; back off and try again");
  }
  if (refusal == Admission::kDraining) {
    return Error(reason::kDraining, "the server is shutting down; try another");
  }
  return Error(reason::kEngineFailed, "an engine of this server has failed; try another server");
}

absl::Status TooManyBytes() {
  return Error(
      reason::kQueueFull,
      "too many bytes of requests and unread replies are in flight; back off and try again");
}

}  // namespace stampede
