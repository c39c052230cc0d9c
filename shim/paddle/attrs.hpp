/* Writes an op's other arguments as a JSON object. */
#ifndef OPSUM_SHIM_PADDLE_ATTRS_HPP
#define OPSUM_SHIM_PADDLE_ATTRS_HPP

#include "shim/paddle/operands.hpp"

#include "shim/support/json.hpp" /* after the layer's interface */

#include "paddle/phi/common/int_array.h"
#include "paddle/phi/common/scalar.h"

namespace opsum {

/* Eager and static ops spell each kind of value alike. */
class AttrWriter {
  protected:
    void write(bool value) { json.boolean(value); }
    void write(int value) { json.integer(value); }
    void write(int64_t value) { json.integer(value); }
    void write(double value) { json.number(value); }
    void write(const std::string &text) { json.string(text); }

    void write(phi::DataType type) {
        const char *name = known_type(type).name;
        if (name) {
            json.string(name);
        } else {
            json.null();
        }
    }

    void write(const paddle::experimental::Scalar &scalar) {
        phi::DataType type = scalar.dtype();
        if (type == phi::DataType::BOOL) {
            write(scalar.to<bool>());
        } else if (type == phi::DataType::COMPLEX64 || type == phi::DataType::COMPLEX128) {
            auto value = scalar.to<phi::dtype::complex<double>>();
            json.complex(value.real, value.imag);
        } else if (known_type(type).name && strstr(known_type(type).name, "int")) {
            write(scalar.to<int64_t>());
        } else {
            write(scalar.to<double>());
        }
    }

    template <typename T> void write(const std::vector<T> &values) {
        json.open('[');
        for (const T &value : values) {
            write(value);
        }
        json.close(']');
    }

    Json json;
};

class Attrs : AttrWriter {
  public:
    /* Each word is an argument as it was passed: a value or an address. */
    const char *spell(const std::vector<Parameter> &parameters,
                      const std::vector<uint64_t> &words) {
        return json.object(shim->json, [&] {
            for (size_t i = 0; i < words.size(); i++) {
                Type type = parameters[i].type;
                if (!is_input(type) && !is_filled(type) && type != Type::ignored &&
                    type != Type::scalars) {
                    json.key(parameters[i].name.c_str());
                    write_argument(type, words[i]);
                }
            }
        });
    }

  private:
    template <typename T> static T value_in(uint64_t word) {
        T value;
        memcpy(&value, &word, sizeof value);
        return value;
    }

    template <typename T> static const T &object_at(uint64_t word) { return *(const T *)word; }

    void write_argument(Type type, uint64_t word) {
        switch (type) {
        case Type::boolean:
            return write(value_in<bool>(word));
        case Type::int32:
            return write(value_in<int>(word));
        case Type::int64:
            return write(value_in<int64_t>(word));
        case Type::float32:
            return write(value_in<float>(word));
        case Type::float64:
            return write(value_in<double>(word));
        case Type::data_type:
            return write(value_in<phi::DataType>(word));
        case Type::text:
            return write(object_at<std::string>(word));
        case Type::scalar:
            return write(object_at<paddle::experimental::Scalar>(word));
        case Type::int_array:
            return write(object_at<paddle::experimental::IntArray>(word).GetData());
        case Type::ints:
            return write(object_at<std::vector<int>>(word));
        case Type::longs:
            return write(object_at<std::vector<int64_t>>(word));
        case Type::floats:
            return write(object_at<std::vector<float>>(word));
        default:
            return write(object_at<std::vector<double>>(word));
        }
    }
};

} // namespace opsum

#endif
