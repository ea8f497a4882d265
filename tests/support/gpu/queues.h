// The rules about time that the test double holds its callers to. It runs each kernel at once, so it keeps count of what
// a real device might not have run yet, and of what a real capture would be spoiled by. driver.cpp holds the lock.

#include <algorithm>
#include <cstdint>
#include <map>
#include <set>
#include <string>

using Handle = uintptr_t;

// For each stream, how many of its operations are sure to have ended by some point.
struct Clock : std::map<Handle, uint64_t> {
    void catch_up(const Clock& other) {
        for (auto [stream, count] : other) (*this)[stream] = std::max((*this)[stream], count);
    }
    bool is_after(const Clock& other) {
        return std::all_of(other.begin(), other.end(), [&](auto each) { return (*this)[each.first] >= each.second; });
    }
};

// No stream is ordered with the legacy one, as none of PyTorch's or XLA's is.
struct Queues {
    std::map<Handle, Clock> streams, events;
    Clock host;
    Handle capturing = 0;  // As in the global mode, which is PyTorch's.
    std::set<Handle> captured_events;
    std::string broken;  // A line for each rule.

    bool require(bool holds, const std::string& fault) {
        if (!holds) broken += fault + "\n";
        return holds;
    }
    Clock& of(Handle stream) {
        require(stream, "stream 0 was used, which is the legacy stream or the thread's own by a setting");
        streams[stream].catch_up(host);
        return streams[stream];
    }
    Clock everything() {
        Clock all;
        for (const auto& [stream, clock] : streams) all.catch_up(clock);
        return all;
    }
    void use(Clock& uses, Handle stream) { uses[stream] = ++of(stream)[stream]; }
};
