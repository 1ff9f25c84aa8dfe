set(assemble "'${CMAKE_CURRENT_SOURCE_DIR}/assemble' @ptxas@ $code")
cubist_add_offline_test(cuda.assemble "${assemble}"
                        native:cuda:sm_75 native:cuda:sm_90 native:cuda:sm_120 base:cuda:sm_90)
cubist_add_units_test(cuda.units cuda:sm_90 32 "[matrices]|[barrier objects]|[copies]|[tensor maps]"
                      "${assemble} && cat $code"
                      mma.sync.*f16 mma.sync.*bf16 mma.sync.*tf32 mma.sync.*e4m3 mma.sync.*s8
                      ldmatrix stmatrix wgmma.mma_async setmaxnreg cp.async.cg mbarrier.try_wait
                      cp.async.bulk.tensor.1d cp.async.bulk.tensor.5d im2col bulk_group)
