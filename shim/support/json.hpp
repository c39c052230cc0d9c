// The shim's JSON writer for a C++ adapter, with a buffer that grows. Include shim/layer.h first.
#ifndef OPSUM_SHIM_SUPPORT_JSON_HPP
#define OPSUM_SHIM_SUPPORT_JSON_HPP

#include <string_view>
#include <utility>
#include <vector>

namespace opsum {

class Json {
  public:
    // Calls write_members, again if they did not fit. The text lasts until the next call.
    template <typename Write> const char *object(const json_writer *with, Write &&write_members) {
        writer = with;
        for (;; buffer.resize(2 * buffer.size())) {
            text = {buffer.data(), static_cast<int64_t>(buffer.size()), 0};
            open('{');
            write_members();
            close('}');
            if (const char *finished = writer->finish(&text)) {
                return finished;
            }
        }
    }

    // Names the next value.
    void key(const char *name) { next_key = name; }

    void open(char bracket) { writer->open(&text, take_key(), bracket); }
    void close(char bracket) { writer->close(&text, bracket); }
    void null() { writer->literal(&text, take_key(), "null"); }
    void boolean(bool value) { writer->literal(&text, take_key(), value ? "true" : "false"); }
    void integer(int64_t value) { writer->integer(&text, take_key(), value); }
    void number(double value) { writer->number(&text, take_key(), value); }

    void string(std::string_view value) {
        writer->string(&text, take_key(), value.data(), value.size());
    }

    void complex(double real, double imaginary) {
        open('{');
        writer->number(&text, "re", real);
        writer->number(&text, "im", imaginary);
        close('}');
    }

  private:
    const char *take_key() { return std::exchange(next_key, nullptr); }

    const json_writer *writer = nullptr;
    std::vector<char> buffer = std::vector<char>(512);
    struct json text = {};
    const char *next_key = nullptr;
};

} // namespace opsum

#endif
