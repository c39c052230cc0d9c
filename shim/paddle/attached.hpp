/* What a capture needs beside an op's tensors and attrs. The trace lists none of it. */
#ifndef OPSUM_SHIM_PADDLE_ATTACHED_HPP
#define OPSUM_SHIM_PADDLE_ATTACHED_HPP

#include "shim/paddle/operands.hpp"

#include "paddle/phi/common/scalar.h"

namespace opsum {

/* recorder.input, whose data must last until the op runs, or recorder.output. */
using Listing = void (*)(shim_op *, const shim_operand *);

inline void attach_vector(Listing list, shim_op *op, const std::string &name, const void *data,
                          enum dtype dtype, int64_t count) {
    shim_operand operand = {};
    operand.name = name.c_str();
    operand.index = -1;
    operand.tensor.data = data;
    operand.tensor.dtype = dtype;
    operand.tensor.ndim = 1;
    operand.tensor.shape = &count;
    operand.flags = OPERAND_ATTACHED;
    list(op, &operand);
}

inline void attach_strides(shim_op *op, const phi::TensorBase &impl, const std::string &name) {
    const auto *dense = dynamic_cast<const phi::DenseTensor *>(&impl);
    if (dense && dense->meta().strides.size() >= 0) {
        const auto &strides = dense->meta().strides;
        attach_vector(shim->input, op, name + ".strides", strides.Get(), DTYPE_INT64,
                      strides.size());
    }
}

/* An argument that lists numbers of one type. It must last until the op runs. */
class AttachedScalars {
  public:
    void attach_to(shim_op *op, const std::string &name, const std::vector<phi::Scalar> &scalars) {
        phi::DataType type = scalars.empty() ? phi::DataType::FLOAT64 : scalars[0].dtype();
        bool is_complex = type == phi::DataType::COMPLEX64 || type == phi::DataType::COMPLEX128;
        for (const phi::Scalar &scalar : scalars) {
            if (is_complex) {
                auto value = scalar.to<phi::dtype::complex<double>>();
                reals.insert(reals.end(), {value.real, value.imag});
            } else if (type == phi::DataType::INT64) {
                integers.push_back(scalar.to<int64_t>());
            } else {
                reals.push_back(scalar.to<double>());
            }
        }
        auto count = int64_t(scalars.size());
        if (type == phi::DataType::INT64) {
            attach_vector(shim->input, op, name, integers.data(), DTYPE_INT64, count);
        } else {
            attach_vector(shim->input, op, name, reals.data(),
                          is_complex ? DTYPE_COMPLEX128 : DTYPE_FLOAT64, count);
        }
    }

  private:
    std::vector<double> reals;
    std::vector<int64_t> integers;
};

} // namespace opsum

#endif
