// An op's arguments, other than its tensors, as a JSON object.
#ifndef OPSUM_SHIM_TORCH_ATTRS_HPP
#define OPSUM_SHIM_TORCH_ATTRS_HPP

#include "shim/torch/operand.hpp"
#include "shim/torch/schema.hpp"

#include "shim/support/json.hpp" // after the layer's interface

namespace opsum {

inline const char *dtype_text(c10::ScalarType type) {
    static const char *const names[] = {
#define X(id, name, bytes, kind) name,
        DTYPES(X)
#undef X
    };
    bool is_plain = dtype_of(type) != DTYPE_UNKNOWN && !c10::isQIntType(type);
    return is_plain ? names[dtype_of(type)] : c10::toString(type);
}

// A Python number that was passed where a tensor is expected.
inline bool is_number(const at::Tensor &tensor) {
    return tensor.defined() && tensor.unsafeGetTensorImpl()->is_wrapped_number() &&
           !tensor.key_set().has_any(wrapper_keys) && tensor.is_cpu();
}

class Attrs {
  public:
    // Valid until the next call.
    const char *spell(const Schema &schema, c10::ArrayRef<const c10::IValue> values) {
        return json.object(host->recorder->json, [&] {
            for (size_t i = 0; i < values.size(); i++) {
                const Parameter &parameter = schema.arguments[i];
                if (!parameter.holds_tensors ||
                    (values[i].isTensor() && is_number(values[i].toTensor()))) {
                    json.key(parameter.name.c_str());
                    add(values[i], parameter.spelling);
                }
            }
        });
    }

  private:
    Json json;

    RARE void add_complex(c10::complex<double> number) {
        json.complex(number.real(), number.imag());
    }

    template <size_t count> void add_choice(int64_t number, const char *const (&names)[count]) {
        if (static_cast<size_t>(number) < count) {
            json.string(names[number]);
        } else {
            json.integer(number);
        }
    }

    void add_enumerator(int64_t number, Spelling spelling) {
        if (spelling == Spelling::dtype) {
            json.string(dtype_text(static_cast<c10::ScalarType>(number)));
        } else if (spelling == Spelling::layout) {
            add_choice(number, {"strided", "sparse_coo", "sparse_csr", "mkldnn", "sparse_csc",
                                "sparse_bsr", "sparse_bsc"});
        } else if (spelling == Spelling::memory_format) {
            add_choice(number, {"contiguous_format", "preserve_format", "channels_last",
                                "channels_last_3d"});
        } else {
            json.integer(number);
        }
    }

    void add_number(const at::Tensor &number) {
        const void *data = Operand(number, nullptr, -1, 0).get()->tensor.data;
        switch (data ? number.scalar_type() : c10::ScalarType::Undefined) {
        case c10::kDouble:
            return json.number(*static_cast<const double *>(data));
        case c10::kFloat:
            return json.number(*static_cast<const float *>(data));
        case c10::kLong:
            return json.integer(*static_cast<const int64_t *>(data));
        case c10::kComplexDouble:
            return add_complex(*static_cast<const c10::complex<double> *>(data));
        case c10::kBool:
            return json.boolean(*static_cast<const bool *>(data));
        default:
            return json.string("<number>");
        }
    }

    void add_list(c10::ArrayRef<c10::IValue> items, Spelling spelling) {
        json.open('[');
        for (const c10::IValue &item : items) {
            add(item, spelling);
        }
        json.close(']');
    }

    // Objects are named by kind alone: their addresses and state must stay out of a trace.
    void add(const c10::IValue &value, Spelling spelling) {
        if (value.isInt()) {
            add_enumerator(value.toInt(), spelling);
        } else if (value.isDouble()) {
            json.number(value.toDouble());
        } else if (value.isNone()) {
            json.null();
        } else if (value.isBool()) {
            json.boolean(value.toBool());
        } else if (value.isList()) {
            add_list(value.toListRef(), spelling);
        } else if (value.isTensor() && is_number(value.toTensor())) {
            add_number(value.toTensor());
        } else if (value.isString()) {
            json.string(value.toStringRef());
        } else if (value.isDevice()) {
            json.string(value.toDevice().str());
        } else if (value.isComplexDouble()) {
            add_complex(value.toComplexDouble());
        } else {
            json.string("<" + value.tagKind() + ">");
        }
    }
};

} // namespace opsum

#endif
